"""A closed form beside an independent measurement of it."""

from typing import NamedTuple

# A true claim strays this many standard errors about once in 50,000 tries.
STANDARD_ERRORS = 4.5
_ROUNDING = 1e-9


class Claim(NamedTuple):
    """A closed form beside an independent measurement of it.

    Parameters
    ----------
    claim : str
        What is claimed.
    closed_form, simulation : float
        The value by the formula, and as measured.
    standard_error : float
        0 where the measurement has no randomness, so that only rounding may differ.

    Examples
    --------
    >>> import theory
    >>> theory.Claim("a mean", 0.5, 0.51, standard_error=0.01).agrees
    True
    """

    claim: str
    closed_form: float
    simulation: float
    standard_error: float = 0.0

    @property
    def agrees(self) -> bool:
        allowed = STANDARD_ERRORS * self.standard_error + _ROUNDING * (1 + abs(self.simulation))
        return bool(abs(self.closed_form - self.simulation) <= allowed)
