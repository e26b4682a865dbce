"""LETOR text: public files, scikit-learn's loader, a slow reference, and side files."""

import bz2
import gzip
import json
import lzma
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from rcrank import InputError, read
from rcrank.io import sources
from rcrank.io.letor.blocks import LineError, parse_block
from rcrank.io.letor.kernels import LABEL, MAX_FEATURE_ID

TEXT = b"2 qid:7 1:0.5 3:13 # docid = a\n0 qid:7 2:NULL # docid = b\n1 qid:9 1:-1e3 # docid = c\n"
VALUES = [[0.5, 0, 13], [0, np.nan, 0], [-1000, 0, 0]]


@pytest.fixture
def letor(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "data.txt").write_bytes(text)
        return read(tmp_path / "data.txt", **{"n_jobs": 1} | options)

    return write_and_read


@pytest.mark.filterwarnings("ignore:.*left out of the features")
def test_public_files_read_to_their_known_sums(samples):
    expected = json.loads((samples / "formats" / "expected.json").read_text())
    assert len(expected) >= 12
    for name, known in expected.items():
        if "refuse" in known:
            with pytest.raises(InputError, match="no features"):
                read(samples / "formats" / name)
            continue
        data = read(samples / "formats" / name)
        found = {
            "rows": len(data),
            "queries": len(set(data.qid)),
            "label_sum": data.y.sum(),
            "value_sum": np.nansum(data.X.to_numpy()),
        }
        assert found == pytest.approx(known, abs=6e-4), name


def test_public_files_keep_their_ids_gaps_and_positions(samples):
    folder = samples / "formats"
    assert read(folder / "letor4_mq2008_docid_comments.txt").item[0].startswith("GX")
    assert read(folder / "letor4_mq2008agg_null_crlf.txt").X.isna().sum().sum() == 9734
    assert list(read(folder / "xgboost_zero_based_indices.train").X) == ["f0", "f1", "f2"]
    spelled = (folder / "lightgbm_rank_with_positions.train.position").read_text().split()
    positions = read(folder / "lightgbm_rank_with_positions.train").position
    assert len(set(positions - [int(word.removeprefix("pos_")) for word in spelled])) == 1


def _agrees_with_scikit_learn(path, **options):
    X, y, qid = load_svmlight_file(str(path), query_id=True, zero_based=False)
    data = read(path, **options)
    np.testing.assert_array_equal(data.X, X.toarray())
    np.testing.assert_array_equal(data.y, y)
    np.testing.assert_array_equal(data.qid, qid)


def test_mslr_equals_scikit_learns_reading(samples):
    _agrees_with_scikit_learn(samples / "mslr" / "mslr_sample.txt")


@pytest.mark.parametrize("threads", [1, 2])
def test_blocks_that_widen_equal_scikit_learns_reading(tmp_path, monkeypatch, threads):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 40)) * 10.0 ** rng.integers(-20, 20, (400, 40))
    X[:, ::3] = X[:, ::3].round(4)
    X[(rng.random(X.shape) < 0.3) | (np.arange(40) > np.arange(400)[:, None] // 9)] = 0
    path = str(tmp_path / "data.txt")
    dump_svmlight_file(X, np.arange(400) % 5, path, zero_based=False, query_id=np.arange(400) // 7)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1500)
    _agrees_with_scikit_learn(path, n_jobs=threads)


def test_a_late_id_zero_moves_earlier_rows(letor, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 32)
    data = letor(b"1 qid:1 1:5 2:6\n" * 9 + b"0 qid:1 0:7\n")
    assert data.X.to_dict("list") == {"f0": [0] * 9 + [7], "f1": [5] * 9 + [0], "f2": [6] * 9 + [0]}


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace(b"\n", b" \r\n"),
        TEXT.replace(b"\n", b"\r"),
        TEXT.replace(b" ", b"\t"),
        TEXT.replace(b"\n", b"\n  \n"),
        b"\xef\xbb\xbf# a note\n" + TEXT,
    ],
)
def test_spellings_of_one_file(letor, text):
    data = letor(text)
    np.testing.assert_array_equal(data.X, VALUES)
    assert (list(data.y), list(data.qid), list(data.item)) == ([2, 0, 1], [7, 7, 9], list("abc"))


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_read_or_are_refused_when_cut(tmp_path, suffix, packer):
    path = tmp_path / f"data.txt.{suffix}"
    path.write_bytes(packer.compress(TEXT))
    np.testing.assert_array_equal(read(path).X, VALUES)
    path.write_bytes(packer.compress(TEXT)[:-12])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 qid:9 1:0,5", "feature 1 is '0,5'"),
        (b"1 qid:9 1:", "feature 1 is ''"),
        (b"1 qid:9 1:\xff", "feature 1 is"),
        (b"1 qid:9 1:2 1:3", "feature 1 appears twice"),
        (b"1 qid:9 price:2", "'price:2' is not a feature id"),
        (b"good qid:9 1:2", "the label is 'good'"),
        (b"-1 qid:9 1:2", "the label is '-1.0'"),
        (b"qid:9 1:2", "the label is empty"),
        (b"1 1:2", "qid is empty"),
    ],
)
def test_a_bad_line_is_named(letor, monkeypatch, line, cause):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 40)
    with pytest.raises(InputError, match=f"line 5: {cause}"):
        letor(TEXT + b"\r\n" + line + b"\n" + TEXT)


def test_side_files(letor, tmp_path):
    text = b"1 1:1\n0 1:2\n2 1:3\n"
    with pytest.raises(InputError, match=r"no query ids.*data\.txt\.query"):
        letor(text)
    (tmp_path / "data.txt.query").write_text("2\n1\n")
    (tmp_path / "data.txt.weight").write_text("0.5\n3\n")
    (tmp_path / "data.txt.position").write_text("0\n1\n0\n")
    data = letor(text)
    assert list(data.qid) == [0, 0, 1]
    assert (list(data.weight), list(data.position)) == ([0.5, 0.5, 3], [1, 2, 1])
    (tmp_path / "data.txt.query").write_text("2\n2\n")
    with pytest.raises(InputError, match=r"sums to 4, but .* has 3 rows"):
        letor(text)


def test_features_are_chosen_by_id(letor):
    assert list(letor(TEXT, drop=[2]).X) == ["f1", "f3"]
    assert list(letor(TEXT, features=["3", "f1"]).X) == ["f3", "f1"]


_NUMBER = re.compile(rb"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)")


def _slow_parse(text):
    """Each row's line, query id and {feature: value}; None if any line is malformed."""
    rows = []
    for number, line in enumerate(text.splitlines()):
        qid, values = b"", {}
        tokens = re.findall(rb"[^ \t]+", line.partition(b"#")[0])
        for place, token in enumerate(tokens):
            if token.lower().startswith(b"qid:"):
                if qid or not token[4:]:
                    return None
                qid = token[4:]
                continue
            pair = re.fullmatch(rb"(\d+):(.*)", token)
            feature, value = (int(pair[1]), pair[2]) if pair else (LABEL, token)
            if (place and not pair) or feature in values or feature > MAX_FEATURE_ID:
                return None
            if value.lower() in (b"null", b"na", b"n/a", b"nat", b"none", b"?"):
                value = b"nan"
            if not _NUMBER.fullmatch(value):
                return None
            values[feature] = repr(float(value))
        rows += [(number, qid, values)] if tokens else []
    return rows


def _fast_parse(text):
    try:
        block = parse_block(text)
    except LineError:
        return None
    ids, values = (np.split(array, block.ends[:-1]) for array in (block.ids, block.values))
    rows = [
        dict(zip(i, map(repr, v.tolist()), strict=True)) for i, v in zip(ids, values, strict=True)
    ]
    return list(zip(block.lines, block.qids.to_pylist(), rows, strict=False))


def test_parser_equals_the_slow_reference_on_damaged_lines():
    rng = np.random.default_rng(0)
    pieces = [*(bytes([b]) for b in b" \t\r\n#:.-+e019\0\xff"), b"", b"qid:", b"NULL", b"inf"]
    refused = 0
    for _ in range(2000):
        text = bytearray(b"2 qid:7 1:0.5 23:-1e3 4:9007199254740993 # a:b\r\n0 3:.25 5:12")
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(text))
            text[at : at + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        damaged = bytes(text) + b"\n"
        expected = _slow_parse(damaged)
        assert _fast_parse(damaged) == expected, damaged
        refused += expected is None
    assert 400 < refused < 1600


_DECIMALS = st.builds(
    lambda sign, digits, cut: f"{sign}{digits[:cut]}.{digits[cut:]}",
    st.sampled_from(["", "-", "+"]),
    st.text("0123456789", min_size=1, max_size=24),
    st.integers(0, 24),
)
_BORDERLINE = st.builds(math.pow, st.just(2), st.sampled_from([53, 63, 64])).flatmap(
    lambda edge: st.integers(int(edge) - 3, int(edge) + 3)
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.one_of(_DECIMALS, st.floats(), _BORDERLINE), max_size=8))
def test_every_number_is_rounded_as_python_rounds_it(numbers):
    text = ("1 qid:1 " + " ".join(f"{i}:{n}" for i, n in enumerate(numbers)) + "\n").encode()
    assert _fast_parse(text) == _slow_parse(text) is not None
