"""MSLR as Microsoft ships it, folds of files, and prepared folders."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rcrank import InputError, RankingData, read
from rcrank.data.features import Schema
from rcrank.data.ranking_data import ROW_FIELDS, Split
from rcrank.io.folder import write_pieces, write_split
from rcrank.io.read import read_splits

VERSION_1 = Path(__file__).parent / "prepared_v1"


def _mslr_lines(qid):
    values = " ".join(f"{n}:{qid + n / 8}" for n in range(1, 137))
    return f"2 qid:{qid} {values} \r\n0 qid:{qid} {values} \r\n".encode()


@pytest.fixture(params=["folder", "zip", "zip of the folder"])
def mslr(request, tmp_path):
    """Five subsets, here of one query each, rotate through the parts."""
    root = tmp_path / "MSLR-WEB10K"
    for fold in range(5):
        folder = root / f"Fold{fold + 1}"
        folder.mkdir(parents=True)
        subsets = [_mslr_lines((fold + step) % 5 + 1) for step in range(5)]
        (folder / "train.txt").write_bytes(b"".join(subsets[:3]))
        (folder / "vali.txt").write_bytes(subsets[3])
        (folder / "test.txt").write_bytes(subsets[4])
    if request.param == "folder":
        return root
    inside = (root,) if request.param == "zip" else (tmp_path, root.name)
    return shutil.make_archive(root, "zip", *inside)


def test_mslr_has_its_five_folds_and_feature_names(mslr):
    splits = read_splits(mslr)
    assert [(s.valid.qid[0], s.test.qid[0]) for s in splits] == [
        (4, 5),
        (5, 1),
        (1, 2),
        (2, 3),
        (3, 4),
    ]
    assert [split.test.qid[0] for split in splits[-2:]] == [3, 4]
    train = splits[1].train
    assert list(train.qid) == [2, 2, 3, 3, 4, 4]
    np.testing.assert_array_equal(train.X, train.qid[:, None] + np.arange(1, 137) / 8)
    assert train.exposure == splits[1].test.exposure == ("f134", "f135", "f136")
    named = [train.descriptions[f"f{n}"] for n in (11, 110, 130, 136)]
    assert named == ["stream length (body)", "BM25 (whole document)", "PageRank", "URL dwell time"]
    assert read(mslr, fold=3, part="test").qid[0] == 2
    with pytest.raises(InputError, match="at most 5"):
        read(mslr, fold=6)


def test_a_fold_without_its_test_file_is_refused(tmp_path):
    (tmp_path / "Fold1").mkdir()
    (tmp_path / "Fold1" / "train.txt").write_bytes(_mslr_lines(1))
    with pytest.raises(InputError, match="Fold1 has no test file"):
        read(tmp_path)


def test_files_of_different_widths_line_up_by_id(tmp_path):
    (tmp_path / "train.txt").write_text("1 qid:1 1:1 3:3\n")
    (tmp_path / "vali.txt").write_text("1 qid:2 0:9 2:2 3:3 7:9\n")
    (tmp_path / "test.txt").write_text("1 qid:3 1:1\n")
    (split,) = read_splits(tmp_path)
    assert all(list(part.X) == ["f1", "f2", "f3"] for part in split)
    assert [part.X.iloc[0].tolist() for part in split] == [[1, 0, 3], [0, 2, 3], [1, 0, 0]]
    schema = Schema.of(split.train.X)
    assert schema.encode(read(tmp_path / "vali.txt").X).tolist() == [[0, 2, 3]]
    assert schema.encode(read(tmp_path / "test.txt").X).tolist() == [[1, 0, 0]]
    with pytest.raises(InputError, match="lacks 1 of the model's features: 'f3'"):
        schema.encode(read(tmp_path / "train.txt", drop=3).X)


def _prepared():
    X = pd.DataFrame(
        {
            "weight": np.float32([0.5, 2, np.nan]),
            "prix, été": pd.Categorical(["b", None, "a"], ["b", "a", "unused"]),
            "shop_id": pd.Categorical([7, 3, 7]),
            "clicks": [np.nan, 4.0, 0.0],
        }
    )
    return RankingData(
        X,
        np.array([1.0, 0, 2]),
        np.array([5, 5, 6]),
        item=np.array(["007", "7", "x"], object),
        time=np.array([40_000.0, 40_000, 40_001]),
        weight=np.array([1.0, 2, 3]),
        exposure=("clicks",),
        cold_value={"clicks": np.nan},
        descriptions={"clicks": "Clicks so far"},
        simulated=True,
    )


def _assert_same(found, expected):
    pd.testing.assert_frame_equal(found.X, expected.X)
    for field in (*ROW_FIELDS, "exposure", "cold_value", "descriptions", "simulated"):
        np.testing.assert_equal(getattr(found, field), getattr(expected, field))


def test_a_prepared_folder_reads_as_it_was_written(tmp_path):
    data = _prepared()
    split = Split(data, data.take(slice(1)), replace(data, y=data.y + 1))
    write_split(split, tmp_path)
    for found, expected in zip(read_splits(tmp_path)[0], split, strict=True):
        pd.testing.assert_frame_equal(found.X, expected.X, check_categorical=False)
        _assert_same(replace(found, X=expected.X), expected)
    _assert_same(read(tmp_path / "test.parquet"), split.test)
    assert read(tmp_path, drop="clicks").exposure == ()
    write_split(Split(data, None, data), tmp_path)
    assert read_splits(tmp_path)[0].valid is None


def test_a_part_may_be_written_in_pieces(tmp_path):
    data = replace(_prepared(), content_rows=np.array([True, False, True]))
    write_split(Split(data, data, data.take(slice(1))), tmp_path)  # Left over from earlier data.
    pieces = [("train", data.take(slice(2))), ("test", data), ("train", data.take(slice(2, 3)))]
    write_pieces(pieces, tmp_path)
    (split,) = read_splits(tmp_path)
    assert split.valid is None
    for found in (split.train, split.test, read(tmp_path / "train")):
        pd.testing.assert_frame_equal(found.X, data.X, check_categorical=False)
        _assert_same(replace(found, X=data.X), data)
    (tmp_path / "train" / "part-00000.parquet").unlink()
    with pytest.raises(InputError, match="lacks a piece"):
        read(tmp_path)


def test_a_version_1_folder_still_opens():
    (split,) = read_splits(VERSION_1)
    _assert_same(split.train, _prepared())
    _assert_same(split.test, _prepared())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer rcrank.*Upgrade"),
        ({"version": None}, "damaged"),
        ({"parts": 3}, "damaged"),
        ({"features": ["absent"]}, "does not match"),
        ({"columns": {}}, "does not match"),
    ],
)
def test_a_newer_or_damaged_description_is_refused(tmp_path, change, message):
    file = shutil.copytree(VERSION_1, tmp_path / "copy") / "dataset.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(InputError, match=message):
        read(file.parent)
