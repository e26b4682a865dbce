"""Redraw the theory's figures, and count how often an anchor fails on random problems.

Usage: python experiments/theory_figures.py docs/figures
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from tables import print_table, share

import theory
from rcrank.studies.theory import study_theory
from theory.path import SPACES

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
    return [share(flags) for flags in np.transpose(failed)]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in study_theory(theory.worked_example()).plot().items():
        figure.savefig(folder / f"theory-{name}.png", dpi=90)
    cases = pd.MultiIndex.from_product([(0, 0.1), SPACES], names=["ridge", "anchor"])
    columns = ["not monotone", "some anchor hurts", "freezing hurts"]
    table = pd.DataFrame([failures(*case) for case in cases], cases, columns)
    print_table("Hidden risk on random problems", table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
