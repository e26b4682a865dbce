"""How the experiments spell their results."""

import numpy as np
import pandas as pd
from scipy import stats


def over_seeds(values, style="+.3f"):
    """The mean of independent runs, with Student's 95% interval."""
    values = pd.Series(values).dropna().to_numpy()
    if len(values) < 2:
        return "–"
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return with_interval(values.mean(), values.mean() - margin, values.mean() + margin, style)


def with_interval(mean, low, high, style="+.3f"):
    return f"{mean:{style}} ({low:{style}} to {high:{style}})"


def share(flags):
    """How many of the flags are set, with an exact 95% interval."""
    count = int(np.sum(flags))
    low, high = stats.binomtest(count, len(flags)).proportion_ci()
    return f"{count} of {len(flags)} ({low:.0%} to {high:.0%})"


def print_table(title, table):
    """As Markdown, ready for the docs."""
    table = table.reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")
