"""Exports, uploaded to a real Solr as docs/serving.md says. `make test-solr` starts the servers."""

import json
import os
import shutil
import uuid
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pytest

import rcrank
from rcrank.model.export.solr import MOST_LABELS

pytestmark = pytest.mark.skipif(
    "RCRANK_SOLR_CLOUD_URL" not in os.environ, reason="needs the servers of `make test-solr`"
)
BRANDS = ["acme", "two words", 'a "quoted" \\ one', "${macro}", "été", "AND", "*"]
FIELDS = {"price, net": "price__net"}
KINDS = {
    "plain": {"curriculum_depth": 0},
    "gated": {"anchor": "gate", "gate_share": 0.5},
    "boosted": {"cold_boost": 0.3, "cold_when": "clicks < 2 or age < 30"},
}


def shop(rows, seed):
    """Short decimals, missing values, categories, and new items with 0 clicks and no CTR."""
    rng = np.random.default_rng(seed)
    brand, new = rng.integers(0, len(BRANDS), rows), rng.random(rows) < 0.3
    price, match = rng.lognormal(3, 1, rows).round(2), rng.normal(size=rows).round(3)
    merit = match + np.sin(2 * brand) - np.log(price) / 3 + rng.normal(size=rows)
    X = pd.DataFrame(
        {
            "match": match,
            "price, net": np.where(rng.random(rows) < 0.2, np.nan, price),
            "age": rng.integers(0, 90, rows),
            "brand": pd.Series(np.array(BRANDS)[brand]).mask(rng.random(rows) < 0.1),
            "floor": pd.Categorical(rng.choice([-1, 3, 20], rows)),
            "clicks": np.where(new, 0, rng.poisson(np.exp(1 + merit / 2))),
            "ctr": np.where(new, np.nan, (1 / (1 + np.exp(2 - merit / 2))).round(4)),
        }
    )
    return X, np.digitize(merit, [-1, 0, 1])


@cache
def trained(kind, trees):
    X, y = shop(3000, 0)
    settings = {"n_estimators": trees, "min_data_per_group": 10, "n_jobs": 1} | KINDS[kind]
    return rcrank.CurriculumRanker(["clicks", "ctr"], **settings).fit(X, y, qid=X.index // 15)


@cache
def unseen():
    X = shop(1000, 1)[0]
    X.loc[::7, "brand"] = "never seen"
    X.loc[::11, ["match", "clicks"]] = np.nan
    return X


class Index:
    """A new core or collection that holds `unseen()`, with learning to rank switched on."""

    def __init__(self, mode):
        self.mode, self.name = mode, f"shop_{uuid.uuid4().hex}"
        self.url = os.environ[f"RCRANK_SOLR_{mode}_URL"]
        self.home = Path(os.environ[f"RCRANK_SOLR_{mode}_HOME"])
        if mode == "CLOUD":
            self.admin("CREATE", numShards=1)
        else:
            self.admin("CREATE", configSet="_default", instanceDir=self.name)

    def fill(self):
        parser = {"name": "ltr", "class": "org.apache.solr.ltr.search.LTRQParserPlugin"}
        self.send("config", {"add-queryparser": parser})
        table = unseen().rename(columns=FIELDS)
        kinds = {name: "string" if name in ("brand", "floor") else "pfloat" for name in table}
        self.send("schema", {"add-field": [{"name": n, "type": t} for n, t in kinds.items()]})
        table = table.astype({"floor": str}).rename_axis("id").reset_index()
        self.send("update?commit=true", [row.dropna().to_dict() for _, row in table.iterrows()])

    def admin(self, action, **more):
        kind = "collections" if self.mode == "CLOUD" else "cores"
        query = urlencode({"action": action, "name": self.name, "core": self.name} | more)
        return self._call(Request(f"{self.url}/admin/{kind}?{query}"))

    def send(self, place, body=None, method=None):
        if body is not None:
            body = body.read_bytes() if isinstance(body, Path) else json.dumps(body).encode()
        headers = {"Content-type": "application/json"}
        return self._call(Request(f"{self.url}/{self.name}/{place}", body, headers, method=method))

    def scores(self):
        self.admin("RELOAD")  # What was only in memory is lost here, as in a restart.
        rows = len(unseen())
        rerank = f"{{!ltr model=rcrank reRankDocs={rows}}}"
        query = urlencode({"q": "*:*", "rq": rerank, "fl": "id,score", "rows": rows})
        found = self.send(f"select?{query}")["response"]["docs"]
        return [one["score"] for one in sorted(found, key=lambda one: int(one["id"]))]

    def _call(self, request):
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=300) as response:
                return json.load(response)
        except HTTPError as error:
            raise AssertionError(error.read()[:2000]) from None


@pytest.fixture(scope="module", params=["STANDALONE", "CLOUD"])
def filled(request):
    index = Index(request.param)
    index.fill()
    yield index
    index.admin("DELETE" if index.mode == "CLOUD" else "UNLOAD")


@pytest.fixture
def index(filled):
    yield filled
    filled.send("schema/model-store/rcrank", method="DELETE")
    filled.send("schema/feature-store/_DEFAULT_", method="DELETE")


def check(index, ranker, folder, wrapped):
    report = ranker.export(folder / f"{uuid.uuid4().hex}.json", "solr", unseen())
    model, features, wrapper = report.files
    index.send("schema/feature-store", features, "PUT")
    if wrapped:
        Path(shutil.copy(model, index.home / "lib/models")).chmod(0o644)
    index.send("schema/model-store", wrapper if wrapped else model, "PUT")
    expected = ranker.predict(unseen())
    assert report.changed_rows == 0 and expected.std() > 0.1
    # Solr sums in float32.
    tolerance = 2e-7 * np.sqrt(report.trees) * np.abs(expected).max()
    np.testing.assert_allclose(index.scores(), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("trees", [300, 2000])
@pytest.mark.parametrize("kind", KINDS)
def test_solr_gives_the_rankers_scores(index, kind, trees, tmp_path):
    check(index, trained(kind, trees), tmp_path, wrapped=index.mode == "CLOUD")


def test_a_small_model_needs_no_wrapper(index, tmp_path):
    check(index, trained("gated", 20), tmp_path, wrapped=False)


def test_the_most_labels_that_become_a_query(index, tmp_path):
    ranker = copy(trained("plain", 20))
    schema = ranker.model_.schema
    labels = (*schema.categories[3], *map(str, range(MOST_LABELS - len(BRANDS))))
    schema = replace(schema, categories=schema.categories | {3: labels})
    ranker.model_ = replace(ranker.model_, schema=schema)
    check(index, ranker, tmp_path, wrapped=False)
