"""Position bias in clicks: how large it is, and the weights that undo it."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrank.data.features import as_frame
from rcrank.data.queries import numbers, per_row
from rcrank.data.ranking_data import Floats, Ints, RankingData
from rcrank.errors import DataWarning, InputError, check_number

DEFAULT_CLIP = 0.01

_Z = 1.96
_MOST_ROWS = 500_000
_MOST_POSITIONS = 200
# Items are compared with themselves if repeated ones hold this many clicks, or this share.
_ENOUGH_CLICKS, _ENOUGH_SHARE = 500, 0.2
# Finding no bias means that there is none only if a mean propensity this low is ruled out.
_RULED_OUT = 0.6
_REMEDY = "Give a propensity column, or set position_decay (0 means no bias)."
_FINDINGS = {
    "items": "Position bias, from items seen at several positions: {fall}.",
    "features": "Position bias: {fall}. No item ids repeat, so rows were compared by their "
    "features, and the log cannot tell how much of this fall is the old ranker's skill. "
    f"Name the item column if there is one. {_REMEDY}",
    "flat": "The log shows no position bias, so clicks are not weighted.",
    "unknown": "The log cannot tell how large position bias is: too few clicked items were seen "
    f"at several positions. Clicks are not weighted. {_REMEDY}",
    "decay": "Position bias is taken to be position^-{decay:g}, as position_decay says.",
}


@dataclass(frozen=True)
class PositionBias:
    """The chance that each position is looked at, against the top one.

    Attributes
    ----------
    basis : str
        "items" or "features" for what rows were compared by, "flat" if the log shows no bias,
        "unknown" if it cannot tell, or "decay" for a curve that was given.
    position, propensity : tuple of float
        The curve that is used. Between positions it is a line, and past the last it is level.
    low, high : tuple of float
        A 95% interval for each propensity.
    click_rate : tuple of float
        The raw share of rows clicked at each position.
    decay : float or None
        The given exponent, where `basis` is "decay". The tuples are then empty.

    Examples
    --------
    >>> PositionBias("decay", decay=0.5).at([1, 4])
    array([1. , 0.5])
    """

    basis: Literal["items", "features", "flat", "unknown", "decay"]
    position: tuple[float, ...] = ()
    propensity: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    click_rate: tuple[float, ...] = ()
    decay: float | None = None

    def at(self, position: ArrayLike) -> Floats:
        """The propensity of rows at these positions."""
        places = _positions(position)
        if self.decay is not None:
            return examination(places, self.decay)
        return np.interp(places, self.position, self.propensity)

    def table(self) -> pd.DataFrame:
        """A row for each position: propensity, low, high and click_rate."""
        columns = ("position", "propensity", "low", "high", "click_rate")
        return pd.DataFrame({name: getattr(self, name) for name in columns}, dtype=float)

    def describe(self) -> str:
        """What was found, in a sentence or two."""
        fall = self.position and (
            f"position {self.position[-1]:,.0f} is looked at {self.propensity[-1]:#.2g} times as "
            f"often as the top (95% interval {self.low[-1]:#.2g} to {self.high[-1]:#.2g})"
        )
        return _FINDINGS[self.basis].format(fall=fall, decay=self.decay)

    def to_json(self) -> dict[str, Any]:
        """Plain values, for a model file."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: Any) -> PositionBias:
        """The inverse of `to_json`."""
        try:
            fields: dict[str, Any] = {
                k: tuple(map(float, v)) if isinstance(v, list) else v for k, v in stored.items()
            }
            bias = cls(**fields)
            bias.describe(), bias.table(), bias.at([1])
        except AttributeError, LookupError, TypeError, ValueError:
            raise InputError("The model's position bias is damaged. Save it again.") from None
        return bias


def position_bias(
    data: RankingData, *, decay: float | None = None, query: ArrayLike | None = None
) -> PositionBias | None:
    """Estimate from a click log how often each position is looked at.

    An item that is shown at several positions reveals what the position alone does to its
    clicks. The estimate is never steeper than the raw click rate's fall, and is flat unless the
    log shows a fall with 95% confidence. It warns when the log cannot tell.

    Parameters
    ----------
    data : RankingData
        Rows with a `position` and, if possible, an `item`. A label above 0 is a click.
    decay : float, optional
        Estimate nothing, and take the propensity to be position^-decay.
    query : array of shape (n_rows,), optional
        What was searched for, such as the query text. An item is then compared only with itself
        under the same query, if enough such pairs repeat. By default it is the query id.

    Returns
    -------
    PositionBias or None
        None if the data has no positions, or has propensities of its own.

    Examples
    --------
    >>> import dataclasses, rcrank
    >>> log = rcrank.simulate(3000, labels="clicks")  # The true propensity is 1 / position.
    >>> position_bias(dataclasses.replace(log, propensity=None)).at([1, 2, 10]).round(1)
    array([1. , 0.5, 0.1])
    """
    if decay is not None:
        check_number("position_decay", decay, 0)
    if data.position is None or data.propensity is not None:
        return None
    if decay is not None:
        return PositionBias("decay", decay=float(decay))
    position = _positions(data.position, len(data))
    clicks = (numbers("The label", data.y, len(data)) > 0).astype(np.float64)
    bias = _estimate(as_frame(data.X), clicks, position, _repeated_items(data, clicks, query))
    if bias.basis in ("features", "unknown"):
        warnings.warn(bias.describe(), DataWarning, stacklevel=2)
    return bias


def examination(position: np.ndarray, decay: float) -> Floats:
    """The chance that a row at this position is looked at: position^-decay, 1 being the top."""
    return position ** -float(decay)


def inverse_propensity(
    position: ArrayLike | None,
    propensity: ArrayLike | None,
    bias: PositionBias | None = None,
    *,
    clip: float = DEFAULT_CLIP,
) -> Floats | None:
    """Each row's weight, 1 / max(propensity, clip), or None if there is nothing to undo.

    Given propensities win; without them, `bias` turns positions into propensities. `clip` is the
    least propensity that is believed, so no weight is over 1 / clip.
    """
    check_number("propensity_clip", clip, 0, 1, above=True)
    if propensity is not None:
        chance = numbers("propensity", propensity, len(np.atleast_1d(propensity)))
        _refuse(
            "propensity",
            chance,
            (chance <= 0) | (chance > 1),
            "above 0 and at most 1. Give the chance that the row was looked at, not its inverse "
            "or a percentage, and drop the rows that were never shown.",
        )
    elif position is None or bias is None or ((chance := bias.at(position)) == 1).all():
        return None
    return 1 / np.maximum(chance, clip)


def _repeated_items(data: RankingData, clicks: Floats, query: ArrayLike | None) -> Ints | None:
    """Each row's query-item pair if enough pairs repeat, else its item if enough of those do."""
    if data.item is None:
        return None
    item = _codes("item", data.item, len(data))
    asked = _codes("query", data.qid if query is None else query, len(data))
    pair = pd.factorize(asked * (item.max(initial=0) + 1) + item)[0]
    enough = _ENOUGH_SHARE * clicks.sum()
    for codes, least in ((pair, enough), (item, min(enough, _ENOUGH_CLICKS))):
        if clicks[np.bincount(codes)[codes] > 1].sum() >= least:
            return codes
    return None


def _codes(name: str, ids: ArrayLike, n_rows: int) -> Ints:
    """A number for each id. A row with none is like no other."""
    codes = pd.factorize(per_row(name, ids, n_rows))[0]
    return np.where(codes < 0, n_rows + np.arange(n_rows), codes)


def _estimate(X: pd.DataFrame, clicks: Floats, position: Floats, item: Ints | None) -> PositionBias:
    from rcrank.data.position_effects import feature_controls, fit_effects

    shown = pd.Series(clicks).groupby(position).mean()
    if len(shown) > _MOST_POSITIONS:
        shown = shown.iloc[np.unique(np.geomspace(1, len(shown), _MOST_POSITIONS).round()) - 1]
    places = shown.index.to_numpy()

    def curve(basis: Any, *logs: Floats) -> PositionBias:
        # Rounded, so that the last digits of a processor's linear algebra cannot change a model.
        parts = places, *(np.exp(log.clip(-9, 9)).round(4) for log in logs), shown.round(6)
        columns: list[Any] = [tuple(part.tolist()) for part in parts]
        return PositionBias(basis, *columns)

    level = np.zeros(len(places))
    if len(places) < 2 or not clicks.any():
        return curve("flat", level, level, level)
    rows = _sample(position, item)
    clicks, position = clicks[rows], position[rows]
    alike = np.zeros(len(rows), np.int64)
    raw = fit_effects(clicks, position, alike, np.empty((len(rows), 0)))
    same = alike if item is None else pd.factorize(item[rows])[0]
    controls = feature_controls(X.iloc[rows], clicks, position, same)
    fitted = fit_effects(clicks, position, same, controls)

    mean, error = fitted.at(places)
    floor, floor_error = raw.at(places)
    error = np.where(floor > mean, np.maximum(error, floor_error), error)
    low, mean = mean - _Z * error, np.maximum(mean, floor)
    falls = [fit.average(places) for fit in (raw, fitted)]
    if all(fall + _Z * spread < 0 for fall, spread in falls):
        basis, used = "features" if item is None else "items", mean.clip(max=0)
    else:
        ruled_out = any(fall - _Z * spread > np.log(_RULED_OUT) for fall, spread in falls)
        basis, used = "flat" if ruled_out else "unknown", level
    return curve(basis, used, np.minimum(low, used), np.maximum(mean + _Z * error, used))


def _sample(position: Floats, item: Ints | None) -> Ints:
    """Up to about `_MOST_ROWS` rows. A rare item keeps all its rows or none."""
    share, rng = _MOST_ROWS / len(position), np.random.default_rng(0)
    if share >= 1:
        return np.arange(len(position))
    chance: Floats | float = share
    if item is not None:
        of_rows = np.clip(20 / np.bincount(item).clip(1), share, 1)
        chance = (of_rows * (rng.random(len(of_rows)) < share / of_rows))[item]
    return np.flatnonzero(rng.random(len(position)) < chance)


def _positions(position: ArrayLike, n_rows: int | None = None) -> Floats:
    places = numbers("position", position, np.size(position) if n_rows is None else n_rows)
    _refuse(
        "position",
        places,
        places < 1,
        "1 or more: 1 is the top. Add 1 to positions that count from 0, and drop the rows "
        "that were never shown.",
    )
    return places


def _refuse(name: str, values: Floats, bad: np.ndarray, rule: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{name} is {values[row]:g} in row {row} (counting from 0; {bad.sum():,} such rows), "
            f"but must be {rule}"
        )
