"""Every kind of table gives the model the same matrix."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from rcrank import InputError
from rcrank.data.features import Schema
from tests.toys import small, toy

COLUMNS = {"n": [1, None, 3], "flag": [True, None, False], "brand": ["b", "a", None]}
MATRIX = [[1, 1, 1], [np.nan, np.nan, 0], [3, 0, np.nan]]


@pytest.fixture(params=["pandas", "nullable", "arrow", "polars", "polars categories"])
def frame_of(request):
    if request.param.startswith("polars"):
        polars = pytest.importorskip("polars")
        kind = polars.Categorical if "categories" in request.param else polars.String
        return lambda columns: polars.DataFrame(columns).cast({polars.String: kind})
    return {
        "pandas": pd.DataFrame,
        "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
        "arrow": pa.table,
    }[request.param]


def test_frames_are_matched_by_name_and_label(frame_of):
    schema = Schema.of(pd.DataFrame(COLUMNS))
    reordered = frame_of(dict(reversed(COLUMNS.items())))
    np.testing.assert_array_equal(schema.encode(reordered), MATRIX)
    own = Schema.of(frame_of(COLUMNS))
    assert (own.names, set(own.categories[2])) == (tuple(COLUMNS), {"a", "b"})
    with pytest.raises(InputError, match="lacks 2 of the model's features"):
        schema.encode(frame_of({"n": [1]}))


def test_a_ranker_learns_the_same_from_each_kind_of_table():
    polars, data = pytest.importorskip("polars"), toy(20)
    expected = small(n_estimators=4).fit(data.X, data.y, qid=data.qid).predict(data.X)
    assert np.ptp(expected) > 0
    for X, column in [
        (polars.from_pandas(data.X), polars.Series),
        (pa.table(data.X), pa.array),
        (sparse.csr_matrix(data.X), list),
        (sparse.coo_array(data.X), pd.Series),
    ]:
        ranker = small(n_estimators=4, exposure=[1, 3])
        ranker.fit(X, column(data.y), qid=column([f"q{q:02}" for q in data.qid]))
        np.testing.assert_array_equal(ranker.predict(X), expected)
