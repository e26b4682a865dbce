"""A 1,000-point Pareto curve at 500 features, against plain solves."""

from functools import partial

import numpy as np
from race import race, spell

import theory

FEATURES, POINTS, SOLVES = 500, 1000, 50
RIDGE = 0.1


def ridge(_):
    """From raw arrays to both risks. The solves build no anchor term and compute no risk."""
    problem = theory.random_problem(np.random.default_rng(0), size=FEATURES)
    arrays = problem.covariance, problem.beta
    for n_content in (250, 450):
        laps = race({"peer": partial(_solves, *arrays), "own": partial(_curve, *arrays, n_content)})
        yield {
            "content features": n_content,
            f"{SOLVES} solves": spell(laps["peer"]),
            "curve": spell(laps["own"], laps["peer"]),
        }


def _curve(covariance, beta, n_content):
    problem = theory.RidgeProblem(covariance, beta, n_content, RIDGE)
    return theory.pareto_curve(problem, np.geomspace(1e-3, 1e3, POINTS))


def _solves(covariance, beta):
    matrix, moments = covariance + RIDGE * np.eye(len(beta)), covariance @ beta
    return [np.linalg.solve(matrix, moments) for _ in range(SOLVES)]
