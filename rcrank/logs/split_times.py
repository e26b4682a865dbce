"""When validation and test begin in a log."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rcrank.data.ranking_data import Floats
from rcrank.errors import InputError
from rcrank.io.times import to_seconds

_SHARES = (0.8, 0.9)


def split_times(
    time: Floats, given: Sequence[Any] | None, time_format: str | None, what: str = "events"
) -> list[float]:
    """The two `given` times, or those that cut the sorted `time` 8:1:1.

    Whatever has a split time belongs to the later part, so tied times stay together.
    """
    if given is None:
        times = time[[int(share * len(time)) for share in _SHARES]]
        if not time[0] < times[0] < times[1]:
            raise InputError(
                f"The {len(time):,} {what} cannot be cut 8:1:1 by time, since too many share one "
                f"time ({spell_time(times[0])}). Check --time, or give the two --split times."
            )
        return times.tolist()
    if isinstance(given, str) or len(given) != 2:
        raise InputError("split takes two times: the start of validation, and the start of test.")
    spelled = pd.Series(given)
    in_log_units = spelled.dtype.kind != "M" and pd.to_numeric(spelled, "coerce").notna().all()
    times = to_seconds(spelled, "The split time", time_format if in_log_units else None)
    if not times[0] < times[1]:
        raise InputError("Validation must begin before test does. Swap the split times.")
    return times.tolist()


def spell_time(seconds: float) -> str:
    if not 1e7 < seconds < 1e10:
        return f"time {seconds:g}"
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M:%S} UTC"
