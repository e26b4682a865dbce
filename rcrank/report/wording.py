"""The words and number formats that reports and commands share."""

import math

SIGNIFICANCE = 0.05

VIEW_QUESTIONS = {
    "overall": "Every row is ranked. What do users get today?",
    "cold": "Each list is cut to its cold rows. Are new items well ordered among themselves?",
    "warm": "Each list is cut to its warm rows. Are known items well ordered among themselves?",
    "mixed": "Every row is ranked, but only cold rows earn gain. Do good new items get past the "
    "incumbents?",
    "hidden": "Every row is ranked with exposure at its cold value. What if nothing had a history?",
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


def signed(number: float) -> str:
    """Three decimals, or four where three would show a change as none."""
    return f"{number:+.{4 if 0 < abs(number) < 0.001 else 3}f}".replace("-", "−")


def span(low: float, high: float) -> str:
    return "no interval" if math.isnan(low) else f"{signed(low)} to {signed(high)}"
