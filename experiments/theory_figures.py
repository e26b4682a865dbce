"""Redraw the theory's figures, and count how often an anchor fails on random problems.

Usage: python experiments/theory_figures.py docs/figures
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import theory
from rcrank.studies.theory import study_theory

PROBLEMS = 2000


def failures(ridge, space):
    rng = np.random.default_rng(0)
    problems = (theory.random_problem(rng, ridge) for _ in range(PROBLEMS))
    failed = [
        (
            not theory.falls_along_path(problem, space=space),
            not theory.helps_along_path(problem, space=space),
            not theory.helps_at_anchor(problem, np.inf, space=space),
        )
        for problem in problems
    ]
    return np.sum(failed, axis=0)


def share(count):
    low, high = binomtest(count, PROBLEMS).proportion_ci()
    return f"{count / PROBLEMS:.1%} ({low:.1%} to {high:.1%})"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in study_theory(theory.worked_example()).plot().items():
        figure.savefig(folder / f"theory-{name}.png", dpi=90)
    print("| ridge | anchor | not monotone | some anchor hurts | freezing hurts |")
    for ridge in (0, 0.1):
        for space in ("prediction", "euclidean"):
            print(f"| {ridge} | {space} | {' | '.join(map(share, failures(ridge, space)))} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
