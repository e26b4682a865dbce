"""The tables and figures of `rcrank theory pareto`."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import theory
from rcrank.files import PathLike, atomic_folder
from rcrank.report import theory as figures
from rcrank.report.csv import write_csv
from rcrank.report.style import save_figure
from rcrank.report.theory_text import findings_text
from theory.inputs import number
from theory.path import SPACES
from theory.targets import TargetLike

_SIMULATED_POINTS = 6
_MAP_TARGETS: dict[str, TargetLike] = {
    "hidden": "hidden",
    "30% hidden, 70% source": theory.Mixture(0.3),
    "zeroed": "zeroed",
}


@dataclass(frozen=True)
class TheoryStudy:
    """`tables` holds each CSV file's contents by name. `target` names the cold target.

    `explained` is the label variance that the model with no anchor explains.
    """

    tables: dict[str, pd.DataFrame]
    target: str
    ridge: float
    explained: float
    evidence: str = ""

    def __str__(self) -> str:
        return (
            f"{self.evidence}\n{findings_text(self.tables, self.target, self.explained)}".lstrip()
        )

    def plot(self) -> dict[str, Figure]:
        tables = self.tables
        return {
            "pareto": figures.pareto_figure(
                tables["pareto"], tables["frontier"], tables["best"], self.target
            ),
            "depth": figures.depth_figure(tables["depth"], self.target),
            "map": figures.map_figure(tables["map"], self.ridge),
        }

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        with atomic_folder(folder, overwrite=overwrite) as scratch:
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            for name, figure in self.plot().items():
                save_figure(figure, scratch, name)


def study_theory(
    problem: theory.RidgeProblem,
    target: TargetLike = "hidden",
    target_name: str = "hidden",
    *,
    budget: float = 0.01,
    steps: int = 100,
    learning_rate: float | None = None,
    rows: int = 50_000,
    seed: int = 0,
) -> TheoryStudy:
    """`budget` is a share of the label variance that the model with no anchor explains."""
    depth = _depth_table(problem, target, steps, learning_rate)
    explained = problem.source_risk(0 * problem.beta) - problem.source_risk(problem.full())
    allowed = number("budget", budget) * max(explained, 0)
    best = {space: theory.best_anchor(problem, allowed, target, space) for space in SPACES}
    weights = {"full": problem.full(), "content_only": problem.content_only()}
    weights |= {f"best_{space}": choice.weights for space, choice in best.items()}
    conditions = {
        "A small anchor helps": theory.helps_for_small_anchor,
        "Every anchor helps": theory.helps_along_path,
        "A stronger anchor is always better": theory.falls_along_path,
    }
    tables = {
        "pareto": pd.concat(
            [_pareto_table(problem, target, space, rows, seed) for space in SPACES],
            ignore_index=True,
        ),
        "frontier": _frame(theory.pareto_frontier(problem, target=target)),
        "best": pd.DataFrame([{"space": s, **b._asdict()} for s, b in best.items()]).drop(
            columns="weights"
        ),
        "conditions": pd.DataFrame(
            {"space": space, "condition": name, **vars(decide(problem, target, space))}
            for space, (name, decide) in product(SPACES, conditions.items())
        ),
        "weights": pd.DataFrame({"feature": problem.columns, "beta": problem.beta, **weights}),
        "depth": depth,
        "map": help_map(problem.ridge),
    }
    return TheoryStudy(tables, target_name, problem.ridge, explained, str(problem.evidence or ""))


def help_map(ridge: float) -> pd.DataFrame:
    """What freezing gains with one content and one history feature; there, both spaces agree."""
    cells = []
    for correlation, strength in product(np.arange(-19, 20) / 20, np.arange(1, 31) / 15):
        problem = theory.two_features(correlation, strength, ridge)
        ends = problem.curriculum([0, np.inf])
        for name, target in _MAP_TARGETS.items():
            before, after = problem.cold_risk(ends, target)
            cells.append((name, correlation, strength, before - after))
    return pd.DataFrame(cells, columns=["target", "correlation", "strength", "gain"])


def _frame(curve: Any) -> pd.DataFrame:
    """A curve's setting and its two risks."""
    return pd.DataFrame(dict(zip(curve._fields[:3], curve, strict=False)))


def _pareto_table(
    problem: theory.RidgeProblem, target: TargetLike, space: str, rows: int, seed: int
) -> pd.DataFrame:
    curve = theory.pareto_curve(problem, target=target, space=space)
    table = _frame(curve)
    # Simulate at even distances along the curve, each point on rows of its own.
    length = np.hypot(np.diff(curve.source_risk), np.diff(curve.cold_risk)).cumsum()
    inner = np.searchsorted(length, np.linspace(0, length[-1], _SIMULATED_POINTS)[1:-1])
    rng = np.random.default_rng([seed, SPACES.index(space)])
    # Label noise adds nothing to an excess risk, and its scatter would drown a small effect.
    quiet = theory.RidgeProblem(
        problem.covariance, problem.beta, problem.n_content, problem.ridge, noise=0
    )
    for point in np.unique([0, *inner, len(table) - 1]):
        for name, scored_on in (("source", "source"), ("cold", target)):
            measured = theory.simulate_risk(quiet, curve.weights[point], scored_on, rows, rng)
            table.loc[point, [f"{name}_simulated", f"{name}_standard_error"]] = measured
    table.insert(0, "space", space)
    return table


def _depth_table(
    problem: theory.RidgeProblem, target: TargetLike, steps: int, learning_rate: float | None
) -> pd.DataFrame:
    curve = theory.depth_curve(problem, None, steps, learning_rate, target)
    is_content = np.arange(len(problem.beta)) < problem.n_content
    table = _frame(curve)
    for name, kept in (("content", is_content), ("history", ~is_content)):
        part = curve.weights * kept
        table[f"{name}_spread"] = np.sqrt((part @ problem.covariance * part).sum(1).clip(min=0))
    return table
