"""The ridge theory's results as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from theory import Claim
from theory.checks.claims import STANDARD_ERRORS

if TYPE_CHECKING:
    import pandas as pd

SPACE_NAMES = {"euclidean": "Euclidean anchor", "prediction": "Prediction-space anchor"}


def claims_text(claims: Sequence[Claim]) -> str:
    width = max(len(claim.claim) for claim in claims)
    lines = [f"{'claim':{width}}  closed form  simulation  standard error  verdict"]
    for claim in claims:
        error = f"{claim.standard_error:.2g}" if claim.standard_error else "exact"
        lines.append(
            f"{claim.claim:{width}}  {claim.closed_form:11.6g} {claim.simulation:11.6g}  "
            f"{error:>14}  {'agrees' if claim.agrees else 'MISMATCH'}"
        )
    lines.append(
        f"\n{sum(claim.agrees for claim in claims)} of {len(claims)} claims agree, to "
        f"{STANDARD_ERRORS:g} standard errors, or to rounding where the check is exact."
    )
    return "\n".join(lines)


def findings_text(tables: Mapping[str, pd.DataFrame], target: str, explained: float) -> str:
    """For each kind of anchor: the verdicts, and what the best and the frozen anchor change."""
    start = tables["pareto"].iloc[0]
    lines = [
        f"With no anchor, source risk is {start.source_risk:.4g} and cold risk ({target}) is "
        f"{start.cold_risk:.4g}.",
        f"Percentages are of the label variance that this model explains, {explained:.4g}.",
    ]

    def change(point: pd.Series) -> str:
        moved = {risk: point[f"{risk}_risk"] - start[f"{risk}_risk"] for risk in ("cold", "source")}
        return ", ".join(
            f"{risk} risk {by:+.4g}" + (f" ({by / explained:+.1%})" if explained > 0 else "")
            for risk, by in moved.items()
        )

    for space, name in SPACE_NAMES.items():
        verdicts, curve, best = (
            tables[table][tables[table].space == space]
            for table in ("conditions", "pareto", "best")
        )
        lines.append(f"\n{name}")
        lines += [
            f"  {row.condition}: {'yes' if row.holds else 'no'} "
            f"({row.quantity} is {row.value:.4g}, at anchor {row.anchor:.4g})"
            for row in verdicts.itertuples()
        ]
        chosen = best.iloc[0]
        found = f"anchor {chosen.anchor:.4g}, {change(chosen)}" if chosen.anchor else "no anchor"
        lines += [f"  Best within the budget: {found}", f"  Frozen: {change(curve.iloc[-1])}"]
    return "\n".join(lines)
