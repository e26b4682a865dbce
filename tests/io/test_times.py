from datetime import UTC, datetime

import pandas as pd
import pytest

from rcrank import InputError
from rcrank.io.times import to_seconds

MOMENTS = [
    datetime(2024, 3, day, hour, 30, tzinfo=UTC) for day, hour in [(5, 0), (13, 15), (20, 12)]
]
SECONDS = [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%b %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%d%H%M",
    ],
)
def test_spelled_times(pattern):
    assert list(to_seconds([moment.strftime(pattern) for moment in MOMENTS])) == SECONDS


def test_zones_are_honoured():
    local = pd.Series(MOMENTS).dt.tz_convert("America/New_York")
    assert list(to_seconds(local)) == list(to_seconds(local.astype(str))) == SECONDS


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_the_unit_follows_from_the_size(per_second):
    assert list(to_seconds([str(int(s) * per_second) for s in SECONDS])) == SECONDS


def test_small_numbers_are_kept():
    assert list(to_seconds([1, 2, 40_000])) == [1, 2, 40_000]


@pytest.mark.parametrize(
    ("values", "cause", "format", "first"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous", "%d/%m/%Y", "2024-02-01"),
        ([45356.5, 45357, 45400], "serial day", "excel", "2024-03-05 12:00"),
    ],
)
def test_a_doubt_is_refused_until_the_format_is_given(values, cause, format, first):
    with pytest.raises(InputError, match=f"{cause}.*--time-format"):
        to_seconds(values)
    assert to_seconds(values, format=format)[0] == pd.Timestamp(first, tz=UTC).timestamp()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1.7e12, 1.7e9, 1.7e12], "another unit"),
        (["2024-01-01", None], "every row needs a time"),
        (["2024-01-01", "2024-02-30"], "cannot be read"),
        (["2024-01-01", "today"], "cannot be read"),
    ],
)
def test_bad_times_are_refused(values, cause):
    with pytest.raises(InputError, match=f"Row 1 .*{cause}"):
        to_seconds(values)
