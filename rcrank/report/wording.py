"""The words and number formats that reports and commands share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

SIGNIFICANCE = 0.05

VIEW_MEANINGS = {
    "overall": "every row is ranked",
    "cold": "each list is cut to its cold rows",
    "warm": "each list is cut to its warm rows",
    "mixed": "every row is ranked, but only cold rows earn gain",
    "hidden": "every row is ranked, with exposure set to its cold value",
}
VIEW_QUESTIONS = {
    "cold": "Are new items well ordered among themselves?",
    "overall": "What do users get today?",
    "mixed": "Do good new items get past the incumbents?",
    "hidden": "What if nothing had a history?",
}
MEASURES = {
    "gain_share": "Share of split gain",
    "shap_share": "Share of |SHAP| within queries",
    "permutation_loss": "NDCG@10 lost when permuted",
}


def metric_name(metric: str) -> str:
    return metric.upper().replace("RECALL", "Recall")


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def cold_rule(facts: Mapping[str, Any]) -> str:
    return f"A row is cold when {facts['cold_rule']}: {facts['cold_share']:.1%} of the test rows."


def weighting(facts: Mapping[str, Any]) -> list[str]:
    size = facts["effective_sample_size"]
    return [f"With propensity weights, the effective size is {size:,.0f} queries."] if size else []


def signed(number: float) -> str:
    """Three decimals, or four where three would show a change as none."""
    return f"{number:+.{4 if 0 < abs(number) < 0.001 else 3}f}".replace("-", "−")


def span(low: float, high: float) -> str:
    return "no interval" if math.isnan(low) else f"{signed(low)} to {signed(high)}"
