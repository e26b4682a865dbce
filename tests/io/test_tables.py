"""Delimited text and Parquet, down to typed cells."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcrank import InputError, read
from rcrank.io import cells, sources
from rcrank.io.tables import read_table

PLAIN = "id,price,brand\n007,1234.5,Café\n8,-0.25,Acme\n9,,Acme\n"
SPELLINGS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "tabs": PLAIN.replace(",", "\t"),
    "double colons": PLAIN.replace(",", "::"),
    "spaces": PLAIN.replace(",", " , "),
    "spaced quotes": PLAIN.replace(",", ", ").replace("1234.5", '"1,234.5"'),
    "decimal comma": PLAIN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "title": "Export of 5 May\n\n" + PLAIN,
    "empty rows": PLAIN.replace("\n8", "\n  \n8") + ",,\n\n",
    "empty last column": PLAIN.replace("\n", ",\n"),
    "separate accents": PLAIN.replace("é", "e\u0301"),
    "typographic minus": PLAIN.replace("-", "−"),
    "spelled gap": PLAIN.replace(",,", ",n/a,"),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(path, spelling):
    path.write_bytes(SPELLINGS[spelling].encode())
    table = read_table(path)
    assert list(table) == ["id", "price", "brand"]
    assert list(table["id"]) == ["007", "8", "9"]
    assert list(table["brand"]) == ["Café", "Acme", "Acme"]
    np.testing.assert_array_equal(table["price"], [1234.5, -0.25, np.nan])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(path, monkeypatch, encoding):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 7)
    path.write_bytes(PLAIN.encode(encoding))
    with pytest.raises(InputError, match=f"line {1 + (encoding == 'cp1252')}: .*--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)["brand"].iloc[0] == "Café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "'a' appears twice"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: the row has 1 cells"),
        ('a,b\n1,"x\ny"\n2,z\n#DIV/0!,z\n', "line 5: a is '#DIV/0!'"),
        ('a,b\n1,x\n2,"y\n3,z\n4,"w"\n', "line 3: a cell opens with a quote"),
        ("a,b\n1,$5.50\n2,$6.25\n", r"line 2: b is '\$5.50'"),
        ('a,b\n1,"1,234"\n', "line 2: .*--decimal"),
        ("a;b\n1;1.234\n", "line 2: .*--decimal"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "line 4: this is a row of totals"),
        ('[{"a": 1}]\n', "is a JSON array"),
        ('{"a": 1}\n{"a": \n', "not a whole JSON Lines file"),
        ("PAR1 and no more", "not a whole Parquet file"),
    ],
)
def test_refusals_name_the_place_and_the_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_the_decimal_mark_settles_a_doubt(path):
    path.write_text("a;b\n1;1.234\n")
    assert [read_table(path, decimal=mark)["b"].item() for mark in ".,"] == [1.234, 1234]


def test_ids_keep_their_spelling():
    assert list(cells.to_ids(pd.Series(["7", "007"]))) == ["7", "007"]
    assert list(cells.to_ids(pd.Series(["7.0", "8.0"]))) == [7, 8]
    with pytest.raises(InputError, match="rounded"):
        cells.to_ids(pd.Series(["1.23457E+17"]))


def test_parquet_keeps_large_ids_beside_a_gap(tmp_path):
    ids = pd.array([2**62 + 1, None], "Int64")
    pd.DataFrame({"id": ids}).to_parquet(tmp_path / "table.parquet")
    assert int(read_table(tmp_path / "table.parquet")["id"].iloc[0]) == 2**62 + 1


@pytest.mark.parametrize(
    ("sound", "damaged"), [(b"Acme", b"Ac\xffe"), (b'"pandas_type"', b'"pandas_typo"')]
)
def test_damaged_parquet_is_refused(tmp_path, sound, damaged):
    file = tmp_path / "table.parquet"
    table = pa.table(pd.DataFrame({"brand": ["Acme"]}))
    with pq.ParquetWriter(file, table.schema, compression="none", store_schema=False) as writer:
        writer.write(table)
        writer.add_key_value_metadata(table.schema.metadata)
    assert read_table(file)["brand"].item() == "Acme"
    file.write_bytes(file.read_bytes().replace(sound, damaged))
    with pytest.raises(InputError, match="Write it again"):
        read_table(file)


_WORDS = st.text('ab é,;|\t"\n:#', max_size=6).map(lambda inside: f"x{inside}x")
_ROWS = st.lists(
    st.tuples(st.integers(-999, 999), _WORDS, st.floats(), _WORDS), min_size=1, max_size=6
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(_ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(path, rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(["nsfw", *rows])
    path.write_bytes(text.getvalue().encode())
    table = read_table(path, decimal=".")
    for name, written in zip("nsfw", zip(*rows, strict=True), strict=True):
        np.testing.assert_array_equal(table[name].tolist(), written)


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_table_is_read_or_refused(path):
    rng = np.random.default_rng(0)
    whole = (
        b'qid,label,date,a,b\n1,1,2024-01-13,0.5,"x, y"\n1,0,2024-01-13,7,z\n2,1,2024-02-01,,z\n'
    )
    pieces = [*(bytes([b]) for b in b' \t\r\n,;|"#:./-e09\0\xff'), b"", b"::", b"NULL", b"inf"]
    refused = 0
    for _ in range(300):
        text = bytearray(whole)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(text) + 1)
            text[at : at + rng.choice([0, 1, 1, 2, 30])] = pieces[rng.integers(len(pieces))]
        path.write_bytes(text)
        try:
            data = read(path)
        except InputError:
            refused += 1
        else:
            assert len(data.X) == len(data.qid) == len(data.y) <= 3
    assert 0 < refused < 300
