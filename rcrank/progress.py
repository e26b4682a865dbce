"""A progress bar with the time left, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

Advance = Callable[[float], None]

_SECONDS_BETWEEN_LOG_LINES = 15
# The first steps include compiling, and would promise hours for a job of seconds.
_LEAST_SHARE_TO_JUDGE = 0.005


@contextmanager
def progress_bar(title: str, total: float, *, show: bool = True) -> Iterator[Advance]:
    """Yield a function that records finished work. A log file gets a line now and then."""
    console = Console(stderr=True)
    drawn = console.is_terminal or console.is_jupyter
    with Progress(console=console, transient=True, disable=not (show and drawn)) as bar:
        task = bar.add_task(title, total=total)
        next_line = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES / 3

        def advance(amount: float) -> None:
            nonlocal next_line
            bar.advance(task, amount)
            state = bar.tasks[0]
            telling = _LEAST_SHARE_TO_JUDGE * total < state.completed < total
            if show and not drawn and time.monotonic() > next_line and telling:
                next_line = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
                left = spell_duration((state.elapsed or 0) * (total / state.completed - 1))
                console.out(f"{title}: {state.percentage:.0f}%, about {left} left")

        yield advance


def spell_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
