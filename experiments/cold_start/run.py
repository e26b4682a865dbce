"""Run the cold-start benchmarks, and print the tables of docs/cold-start.md.

Each result is kept in --out as it is finished, so a stopped run goes on where it was.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from protocol import Protocol
from report import draw, print_tables
from rivals import RIVALS, Matrices, best_boost, boosted
from splits import NAMES, load
from variants import RANKERS, Ablation, blend_without_trees

from rcrank.files import atomic_file
from rcrank.logs.sentences import SENTENCES, with_sentence_vectors

WITH_VECTORS = "citeulike+vectors"
ABLATED = ("citeulike", "amazon-toys", "movietweetings")
_TUNING_USERS = 2500


class Results:
    def __init__(self, folder, benchmark):
        self.folder, self.benchmark = Path(folder, benchmark.name), benchmark
        self.valid = Protocol(benchmark, "valid", _TUNING_USERS)
        self.test = Protocol(benchmark, "test")

    def lacks(self, method, seed):
        return not (self.folder / f"{method}.{seed}.parquet").exists()

    def keep(self, method, seed, scored):
        table = self.test.measure(scored).assign(data=self.benchmark.name, method=method, seed=seed)
        with atomic_file(self.folder / f"{method}.{seed}.parquet") as path:
            table.to_parquet(path)
        print(self.benchmark.name, method, seed, flush=True)


def run_rcrank(results, seed, ablate):
    benchmark = results.benchmark

    def fitted(**settings):
        recommender = Ablation(random_state=seed, **settings)
        recommender.fit(benchmark.train, benchmark.items, benchmark.valid)
        return recommender, *recommender.retrieve(results.test)

    changes = RANKERS | {"no signals": {"signals": False}} if ablate else {}
    if any(results.lacks(method, seed) for method in ("rcrank", "no trees", *changes)):
        recommender, pairs, X = fitted()
        (results.folder.parent / f"{benchmark.name}.txt").write_text(str(recommender), "utf-8")
        results.keep("rcrank", seed, pairs.assign(score=recommender._scores(X)))
        blend = blend_without_trees(results.valid, *recommender.retrieve(results.valid), seed)
        results.keep("no trees", seed, pairs.assign(score=blend(X)))
        for method, change in changes.items():
            if results.lacks(method, seed):
                results.keep(method, seed, pairs.assign(score=recommender.scores_with(X, **change)))
    # By default only a log with neither times nor an order holds items out.
    method, share = ("no holdout", 0) if benchmark.train.shape[1] == 2 else ("holdout", 0.1)
    if ablate and results.lacks(method, seed):
        recommender, pairs, X = fitted(holdout=share)
        results.keep(method, seed, pairs.assign(score=recommender._scores(X)))


def run_rival(results, data, method, seed):
    """Seed 0 chooses the settings and the boost on validation events, and all seeds use them."""
    fit, grid, seeded = RIVALS[method]
    if (seed and not seeded) or not results.lacks(method, seed):
        return
    chosen = results.folder / f"{method}.json"
    if seed:
        settings, boost = json.loads(chosen.read_text())
        score = fit(data, seed, **settings)
    else:
        best = -1
        for one in grid:
            if data.words is None and one.get("ids") is False:
                continue
            tried = fit(data, seed, **one)
            quality, lift = best_boost(data.top(tried, results.valid), results.valid)
            if quality > best:
                best, settings, boost, score = quality, one, lift, tried
        with atomic_file(chosen) as path:
            path.write_text(json.dumps([settings, boost]))
    results.keep(method, seed, boosted(data.top(score, results.test), results.test, boost))


def open_benchmark(options, name):
    benchmark = load(options.root, name.removesuffix("+vectors"))._replace(name=name)
    if name != WITH_VECTORS:
        return benchmark
    # What text_model= does, once for all seeds.
    if not (file := options.out / "titles.parquet").exists():
        plan = {"title": ("text", ["title"])}
        with_sentence_vectors(benchmark.items, plan, options.text_model).to_parquet(file)
    return benchmark._replace(items=pd.read_parquet(file).rename(columns={SENTENCES: "vector"}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help=f"a folder with the folders {', '.join(NAMES)}")
    parser.add_argument("--out", type=Path, default=Path("out/cold-start"))
    parser.add_argument("--data", nargs="*", default=[*NAMES, WITH_VECTORS])
    parser.add_argument("--parts", nargs="+", default=["rcrank", "ablations", *RIVALS])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--text-model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    every = [Results(options.out, open_benchmark(options, name)) for name in options.data]
    for seed in range(options.seeds):
        for results in every:
            name = results.benchmark.name
            if {"rcrank", "ablations"} & {*options.parts}:
                run_rcrank(results, seed, "ablations" in options.parts and name in ABLATED)
            for method in RIVALS if name != WITH_VECTORS else ():
                if method in options.parts:
                    run_rival(results, Matrices(results.benchmark), method, seed)
    measured = pd.concat(map(pd.read_parquet, options.out.glob("*/*.parquet")))
    print_tables(measured)
    draw(measured, options.out / "cold-start.png")
