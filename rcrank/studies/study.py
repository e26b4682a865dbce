"""What every study has: findings in words, figures, tables, and one way to save them."""

import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rcrank import __version__
from rcrank.files import MANIFEST, PathLike, atomic_folder
from rcrank.json_codec import write_json
from rcrank.report.csv import write_csv
from rcrank.report.style import save_figure

_LIBRARIES = ("lightgbm", "numba", "numpy", "pandas", "scikit-learn")


@dataclass(eq=False, repr=False)
class Study(ABC):
    """The result of a study. Printing it gives the findings.

    Attributes
    ----------
    summary : the main table.
    manifest : the settings, seeds, data hashes and versions that produced it.
    """

    summary: pd.DataFrame
    manifest: dict[str, Any]

    @abstractmethod
    def sentences(self) -> list[str]:
        """The findings in plain words, as the report opens."""

    @abstractmethod
    def plot(self) -> dict[str, Figure]:
        """The report's figures, by name."""

    @abstractmethod
    def _write(self, folder: Path) -> None:
        """Write the report, and any file that is not one of the study's tables."""

    def save(self, folder: PathLike, overwrite: bool = False, *, titles: bool = True) -> None:
        """Write the tables, the figures, `report.html` and `manifest.json`: all or none.

        Parameters
        ----------
        folder : where to write.
        overwrite : replace files of the same name.
        titles : False leaves the titles out of the figure files, as a paper needs.

        Examples
        --------
        >>> from rcrank.studies.feedback import Market, feedback_loop
        >>> small = {"small": Market(n_items=60, list_size=10, traffic=100, weeks=1)}
        >>> feedback_loop(markets=small, policies={}, seeds=1).save("loop", titles=False)
        """
        with atomic_folder(folder, overwrite=overwrite) as scratch:
            for name, table in vars(self).items():
                if name == "per_query":
                    table.to_parquet(scratch / f"{name}.parquet", index=False)
                elif isinstance(table, pd.DataFrame):
                    write_csv(table, scratch / f"{name}.csv")
            write_json(scratch / MANIFEST, self.manifest)
            self._write(scratch)
            for name, figure in ({} if titles else self.plot()).items():
                figure.suptitle("")
                save_figure(figure, scratch, name)

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def manifest(**facts: Any) -> dict[str, Any]:
    """These facts, and the versions of what the results depend on."""
    versions = {"rcrank": __version__, "python": platform.python_version()}
    return facts | {"versions": versions | {name: version(name) for name in _LIBRARIES}}
