"""The record of how a table was read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from rcrank.errors import InputError

_MOST_LISTED = 30


@dataclass(frozen=True)
class Reading:
    """Which column was taken as what, and which columns were left out and why.

    `read` puts one in `RankingData.reading`, and a model keeps that of its training data. Pass it
    to `read` as `reading=` to read another file in the same way.

    Parameters
    ----------
    roles : dict
        The column of each role that was found, such as ``{"label": "clicked"}``. It is empty
        where the format fixes the roles, as LETOR text and prepared folders do.
    features : tuple of str
        The features, in order.
    left_out : dict
        The reason for each column that has no role and is no feature.
    position_base : {0, 1} or None
        The number that the data gives to the top position.
    spelling : dict
        The `time_format`, `decimal` and `encoding` that were given.

    Examples
    --------
    >>> print(Reading({"label": "clicked", "qid": "search"}, ("price",), {"url": "an id"}))
    label     clicked
    qid       search
    features  price
    left out  url (an id)
    """

    roles: dict[str, str] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    position_base: int | None = None
    spelling: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = dict(self.roles)
        if "position" in lines:
            lines["position"] += f" (the top is {self.position_base})"
        lines["features"] = _listed(self.features)
        reasons: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            reasons.setdefault(why, []).append(name)
        rows = [*lines.items(), *(("left out", f"{_listed(n)} ({w})") for w, n in reasons.items())]
        width = max(len(title) for title, _ in rows) + 2
        return "\n".join(f"{title:{width}}{text}" for title, text in rows)

    def to_dict(self) -> dict[str, Any]:
        """The record as plain values, for JSON."""
        return asdict(self) | {"features": list(self.features)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Reading:
        """The record that `to_dict` gave."""
        try:
            found = replace(cls(**stored), features=tuple(stored["features"]))
            texts = [*found.features, *found.roles.values(), *found.left_out.values()]
            texts += found.spelling.values()
            if all(isinstance(text, str) for text in texts) and found.position_base in (None, 0, 1):
                return found
        except AttributeError, KeyError, TypeError:
            pass
        raise InputError("The record of how the data was read is damaged. Write it again.")


def _listed(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:_MOST_LISTED]) or "none", len(names) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
