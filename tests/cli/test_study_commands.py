import json
import zipfile

import numpy as np
import pandas as pd

import rcrank
from tests.event_logs import catalogue, uniform_log
from tests.toys import toy


def mslr_text(first_query, queries):
    random = np.random.default_rng(first_query)
    lines = []
    for qid in np.repeat(np.arange(queries) + first_query, 12):
        values = random.integers(0, 4, 136)
        features = " ".join(f"{number}:{value}" for number, value in enumerate(values, 1))
        lines.append(f"{(values[0] + values[135]) // 2} qid:{qid} {features} \r\n")
    return "".join(lines)


def test_sweep_uses_the_five_official_folds_of_a_zip(cli, tmp_path):
    parts = [mslr_text(100 * part, 6) for part in range(5)]
    with zipfile.ZipFile(tmp_path / "MSLR-WEB10K.zip", "w") as archive:
        for fold in range(5):
            turned = parts[fold:] + parts[:fold]
            texts = {"train": "".join(turned[:3]), "vali": turned[3], "test": turned[4]}
            for name, text in texts.items():
                archive.writestr(f"Fold{fold + 1}/{name}.txt", text)
    options = [
        "--preset",
        "mslr",
        "--trees",
        6,
        "--depths",
        "0,3,1.0",
        "--out",
        tmp_path / "out",
        "--seeds",
        1,
    ]
    assert cli("sweep", tmp_path / "MSLR-WEB10K.zip", *options).code == 0
    tested = pd.read_parquet(tmp_path / "out" / "per_query.parquet").groupby("fold").qid.min()
    assert tested.tolist() == [400, 0, 100, 200, 300]
    assert "f136 (URL dwell time) is 0" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert set(pd.read_csv(tmp_path / "out" / "summary.csv").depth) == {0, 3, 6}


def test_compare_against_a_column_of_scores_by_segment(cli, tmp_path):
    data = toy(500)
    frame = data.X.assign(label=data.y, qid=data.qid, shop=data.qid % 2, logged=data.X.clicks)
    frame.to_csv(tmp_path / "log.csv", index=False)
    size = "--trees", 10, "--leaves", 4, "--seeds", 3, "--methods", "gate", "--no-titles"
    rules = "--exposure", "clicks,dwell", "--cold-when", "clicks < 0.1"
    against = "--baseline", "logged", "--by", "shop", "--out", tmp_path / "out"
    result = cli("compare", tmp_path / "log.csv", *size, *rules, *against)
    assert result.code == 0, result.err
    assert "against the baseline" in result.out and "rcrank export" in result.out
    names = set(rcrank.load(tmp_path / "out/refit.json").feature_names_in_)
    assert "shop" in names and "logged" not in names
    assert pd.read_csv(tmp_path / "out/segments.csv").queries.sum() == 100
    assert "clicks is below 0.1" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "Tradeoff on" not in (tmp_path / "out/frontier.svg").read_text("utf-8")


def test_the_demo_shows_a_gain_in_one_market_only(cli, tmp_path):
    steady, opening = cli("demo", "--out", tmp_path).out.splitlines()[1:3]
    assert "steady" in steady and "among new items does not clearly change" in steady
    assert "opening" in opening and "among new items rises" in opening
    assert "Simulated data" in (tmp_path / "report.html").read_text("utf-8")


def test_from_a_headerless_event_log_to_full_ranking(cli, tmp_path):
    tables = {"log.dat": uniform_log()[0], "items.dat": catalogue()[["item", "title", "styles"]]}
    for name, table in tables.items():
        (tmp_path / name).write_text("\n".join(table.astype(str).agg("::".join, axis=1)))
    data, model = tmp_path / "data", tmp_path / "m.json"
    files = [tmp_path / "log.dat", "--items", tmp_path / "items.dat", "--out", data]
    assert "no header" in cli("prepare", *files).err
    run = cli("prepare", *files, "--user", 1, "--item", 2, "--time", 3, "--negatives", 3)
    assert "column2 (text), column3 (tags)" in run.out
    assert list(pd.read_parquet(data / "valid.parquet"))[:4] == ["qid", "label", "item", "time"]
    assert "item_events_7d" in cli("train", data, "--tdro", "--trees", 10, "--out", model).out
    measured = cli("evaluate", model, data, "--full-ranking", "--json")
    assert "recall@20" in json.dumps(json.loads(measured.out))
