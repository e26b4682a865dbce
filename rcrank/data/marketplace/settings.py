"""The knobs of the simulated marketplace."""

from dataclasses import dataclass, fields
from typing import Any

from rcrank.errors import InputError, check_number, suggest

MAX_ROWS = 50_000_000


@dataclass(frozen=True)
class Market:
    """What kind of marketplace to simulate.

    Attributes
    ----------
    drift : how far fashion turns during the log, in quarter turns. 0 is no drift; at 1 the last
        week's fashion is unrelated to the first's; at 2 it is the opposite.
    arrival_rate : the share of the shelf that new items replace each week, which is also about
        the share of cold rows.
    late_arrival_rate, rise_at : the rate from this share of the log onwards; None is no change.
    content_noise : the standard deviation of the noise on each content sign of merit, whose own
        is 1.
    history_signal : the share of the history's clicks that follow relevance. At 0 the exposure
        features are pure noise.
    position_decay : a row is looked at with chance position^-position_decay.
    n_items : items on the shelf at any time.
    list_size : candidates in each search.
    n_users : users, each with a standing taste.
    traffic : searches a week that build the history.
    weeks : the length of the log.

    Examples
    --------
    >>> Market(drift=0).arrival_rate
    0.15
    """

    drift: float = 1.0
    arrival_rate: float = 0.15
    late_arrival_rate: float | None = None
    rise_at: float = 0.6
    content_noise: float = 1.5
    history_signal: float = 1.0
    position_decay: float = 1.0
    n_items: int = 500
    list_size: int = 20
    n_users: int = 1000
    traffic: int = 1500
    weeks: int = 30

    def __post_init__(self) -> None:
        for name in ("drift", "content_noise"):
            check_number(name, getattr(self, name), 0)
        for name in ("arrival_rate", "rise_at", "history_signal"):
            check_number(name, getattr(self, name), 0, 1)
        if self.late_arrival_rate is not None:
            check_number("late_arrival_rate", self.late_arrival_rate, 0, 1)
        check_number("position_decay", self.position_decay, 0, 10)
        check_number("n_items", self.n_items, 2, 1_000_000, whole=True)
        check_number("list_size (within n_items)", self.list_size, 2, self.n_items, whole=True)
        check_number("n_users", self.n_users, 1, 10_000_000, whole=True)
        check_number("traffic", self.traffic, 1, 1_000_000, whole=True)
        check_number("weeks", self.weeks, 1, 1000, whole=True)
        if max(self.n_items * self.weeks, self.traffic * self.list_size) > MAX_ROWS:
            raise InputError(
                "The marketplace is too large. Keep n_items × weeks, and traffic × list_size, "
                f"to {MAX_ROWS:,} or less."
            )

    @classmethod
    def of(cls, knobs: dict[str, Any]) -> Market:
        """The market with these knobs turned; a misspelt one is refused by name."""
        known = [field.name for field in fields(cls)]
        for name in knobs:
            if name not in known:
                raise InputError(f"The marketplace has no setting {name!r}. {suggest(name, known)}")
        return cls(**knobs)
