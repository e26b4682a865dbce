"""The demo: one depth study in each of two simulated markets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rcrank.data.marketplace import simulate
from rcrank.parameters import stored
from rcrank.ranker import CurriculumRanker
from rcrank.report import demo as report
from rcrank.studies.depth import sweep
from rcrank.studies.study import Study, manifest

# The test data is the last fifth of the log, which is when the second market opens.
_MARKETS: dict[str, dict[str, Any]] = {
    "steady": {"drift": 0},
    "opening": {"drift": 0, "arrival_rate": 0, "late_arrival_rate": 0.15, "rise_at": 0.8},
}
_SEARCHES = 2000


@dataclass(eq=False, repr=False)
class Demo(Study):
    """`summary` is a sweep's, with a column for the market."""

    def sentences(self) -> list[str]:
        return report.findings(self.summary)

    def plot(self) -> dict[str, Figure]:
        return {"markets": report.figure(self.summary)}

    def _write(self, folder: Path) -> None:
        report.write_report(folder, self.summary)


def demo() -> Demo:
    ranker = CurriculumRanker(n_estimators=80, num_leaves=8, learning_rate=0.1)
    tables = []
    for name, knobs in _MARKETS.items():
        study = sweep(ranker, simulate(_SEARCHES, **knobs), depths=[0, 0.25, 0.5, 0.75, 1.0])
        tables.append(study.summary.assign(market=name))
    own = stored(ranker.get_params(deep=False))
    about = manifest(identity="demo", study="demo", simulated=True, markets=_MARKETS, settings=own)
    return Demo(pd.concat(tables, ignore_index=True), about)
