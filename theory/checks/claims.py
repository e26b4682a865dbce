"""A closed form beside an independent measurement of it."""

from typing import NamedTuple

# A true claim strays this many standard errors about once in 50,000 tries.
STANDARD_ERRORS = 4.5
_ROUNDING = 1e-9


class Claim(NamedTuple):
    """`standard_error` is 0 where the measurement has no randomness: only rounding may differ."""

    claim: str
    closed_form: float
    simulation: float
    standard_error: float = 0.0

    @property
    def agrees(self) -> bool:
        allowed = STANDARD_ERRORS * self.standard_error + _ROUNDING * (1 + abs(self.simulation))
        return bool(abs(self.closed_form - self.simulation) <= allowed)
