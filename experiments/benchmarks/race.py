"""Run contenders in turn, and record each one's median time and peak memory."""

import ctypes
import gc
import re
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ON_LINUX = sys.platform == "linux"


class Lap(NamedTuple):
    """`megabytes` is the peak above what the process held at the start; NaN off Linux."""

    seconds: float
    megabytes: float
    result: Any


def lap(work):
    gc.collect()
    if ON_LINUX:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # Freed memory would hide this run's needs.
        Path("/proc/self/clear_refs").write_text("5")
    held, start = _megabytes("VmRSS"), time.perf_counter()
    result = work()
    return Lap(time.perf_counter() - start, _megabytes("VmHWM") - held, result)


def race(contenders, enough_seconds=30, most_rounds=5):
    """Interleaved rounds, until the race has taken long enough to be steady."""
    laps, start = {name: [] for name in contenders}, time.perf_counter()
    for _ in range(most_rounds):
        for name, work in contenders.items():
            laps[name].append(lap(work))
        if time.perf_counter() - start > enough_seconds:
            break
    return {
        name: Lap(median(r.seconds for r in own), median(r.megabytes for r in own), own[-1].result)
        for name, own in laps.items()
    }


def spell(own, peer=None):
    time = f"{own.seconds:.3g} s" if own.seconds >= 0.1 else f"{own.seconds * 1e3:.3g} ms"
    return time if peer is None else f"{time}, {peer.seconds / own.seconds:.2f}x"


def _megabytes(field):
    if not ON_LINUX:
        return float("nan")
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
