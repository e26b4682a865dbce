"""Checks on what a user passes in. Every refusal is a ValueError that names the cause."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Asymmetry or a negative eigenvalue below this share of the matrix's scale is rounding.
ROUNDING = 1e-12
# Standard errors square a risk, which is a product of three inputs.
_LARGEST = 1e40


def finite(name: str, values: Any) -> Floats:
    """A read-only copy as float64, so that nothing cached from it can go stale."""
    array = _real(name, values)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        where = f" at {place} (counting from 0)" if place else ""
        raise ValueError(f"{name} has NaN or infinity{where}. Give finite numbers.")
    array.flags.writeable = False
    return array


def non_negative(name: str, values: Any, high: float = np.inf) -> Floats:
    """Numbers from 0 to `high`, both included."""
    array = _real(name, values)
    if (bad := ~((array >= 0) & (array <= high))).any():
        value = array[bad][0]
        cause = (
            "NaN" if np.isnan(value) else f"{'negative' if value < 0 else 'too large'}: {value:g}"
        )
        raise ValueError(f"{name} is {cause}. It must be from 0 to {high:g}.")
    return array


def number(name: str, value: Any, high: float | None = None) -> float:
    """One number from 0 to `high`; without a `high`, any finite one."""
    array = non_negative(name, finite(name, value) if high is None else value, high or np.inf)
    if array.ndim:
        raise ValueError(f"{name} must be one number; got shape {array.shape}.")
    return float(array)


def sequence(name: str, values: Any, high: float = np.inf) -> Floats:
    """A flat, non-empty array of numbers from 0 to `high`."""
    array = np.atleast_1d(non_negative(name, values, high))
    if array.ndim > 1 or not array.size:
        raise ValueError(
            f"{name} must be a flat list with a number in it; got shape {array.shape}."
        )
    return array


def whole(name: str, value: Any, low: int, high: float = np.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ValueError(f"{name} must be a whole number; got {value!r}.")
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}; got {value}.")
    return int(value)


def gaussian(covariance: ArrayLike, beta: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """A valid covariance, its coefficients, and its eigenvalues in rising order."""
    matrix, beta = finite("covariance", covariance), finite("beta", beta)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"covariance must be a square matrix; got shape {matrix.shape}.")
    if beta.shape != (len(matrix),):
        raise ValueError(
            f"beta has shape {beta.shape}, but covariance has {len(matrix)} features. "
            "Give one coefficient for each."
        )
    if (largest := max(np.abs(matrix).max(), np.abs(beta).max())) > _LARGEST:
        raise ValueError(
            f"covariance or beta holds {largest:.3g}, so risks could overflow. Rescale the "
            f"features or the label, to under {_LARGEST:g}."
        )
    spread = np.sqrt(np.abs(matrix.diagonal()))
    uneven = np.abs(matrix - matrix.T) > np.sqrt(ROUNDING) * np.outer(spread, spread)
    if uneven.any():
        i, j = np.argwhere(uneven)[0]
        raise ValueError(
            f"covariance is not symmetric: entry [{i}, {j}] is {matrix[i, j]:.9g}, "
            f"but [{j}, {i}] is {matrix[j, i]:.9g}."
        )
    matrix = finite("covariance", (matrix + matrix.T) / 2)
    eigenvalues = np.linalg.eigvalsh(matrix).astype(np.float64)
    if eigenvalues[0] <= ROUNDING * eigenvalues[-1]:
        # Judged at unit variances, or one huge variance would excuse any fault in the rest.
        units = np.where(spread > 0, spread, 1)
        scaled = np.linalg.eigvalsh(matrix / units / units[:, None])
        if scaled[0] < -ROUNDING * scaled[-1]:
            raise ValueError(
                "covariance is not positive semidefinite: at unit variances its smallest "
                f"eigenvalue is {scaled[0]:.3g}. No features have these variances and "
                "correlations together."
            )
    return matrix, beta, eigenvalues


def _real(name: str, values: Any) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers in a regular shape: {error}.") from None
