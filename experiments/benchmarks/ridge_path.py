"""Time a 1,000-point Pareto curve at 500 features against plain solves.

Usage: python experiments/benchmarks/ridge_path.py
"""

from functools import partial
from timeit import repeat

import numpy as np

import theory

FEATURES, POINTS, SOLVES = 500, 1000, 50
RIDGE = 0.1


def make_inputs(n_content=450):
    problem = theory.random_problem(np.random.default_rng(0), size=FEATURES)
    return problem.covariance, problem.beta, n_content


def curve(covariance, beta, n_content, space="euclidean"):
    """From raw arrays to both risks: input checks and the decomposition are included."""
    problem = theory.RidgeProblem(covariance, beta, n_content, RIDGE)
    return theory.pareto_curve(problem, np.geomspace(1e-3, 1e3, POINTS), space=space)


def plain_solves(covariance, beta, count=SOLVES):
    """Only the solves: no anchor term is built and no risk is computed."""
    matrix, moments = covariance + RIDGE * np.eye(len(beta)), covariance @ beta
    return [np.linalg.solve(matrix, moments) for _ in range(count)]


def best_of_five(function, *arguments):
    return min(repeat(partial(function, *arguments), number=1, repeat=5))


def main():
    one_solve = best_of_five(plain_solves, *make_inputs()[:2]) / SOLVES
    print(f"one plain solve: {one_solve * 1e3:.2f} ms; the target is under {SOLVES} solves")
    for n_content in (250, 450, 497):
        for space in ("euclidean", "prediction"):
            seconds = best_of_five(curve, *make_inputs(n_content), space)
            print(
                f"{n_content} content features, {space}: {seconds * 1e3:.1f} ms, "
                f"or {seconds / one_solve:.1f} solves"
            )


if __name__ == "__main__":
    main()
