"""What `prepare` returns, for a log of events and for one of impressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rcrank.data.ranking_data import RankingData, Split
from rcrank.files import PathLike, atomic_folder
from rcrank.io.folder import write_split
from rcrank.io.read import read
from rcrank.logs.history import History
from rcrank.logs.impressions.history import ImpressionHistory
from rcrank.logs.storage import write_history

_STALE = ("history/*", *(f"{p}{end}" for p in Split._fields for end in (".parquet", "/part-*")))


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """What `prepare` made. Printing it shows how the log was read, and what each part holds.

    Attributes
    ----------
    train, valid, test : RankingData
        The parts, which `split` holds together. Those of a large impression log stay in `out`
        until they are first asked for.
    history : History or ImpressionHistory
        Makes the same features for any user and items.
    left_out : dict
        The reason for each column that is not used.

    Examples
    --------
    >>> import rcrank
    >>> from rcrank.data.marketplace.impressions import simulate_impressions
    >>> prepared = rcrank.prepare(*simulate_impressions(100, weeks=2))
    >>> [len(part) for part in prepared.split]
    [1600, 200, 200]
    """

    parts: Split | Path
    history: History | ImpressionHistory
    left_out: dict[str, str]
    lines: tuple[str, ...]

    @property
    def split(self) -> Split:
        return Split(self.train, self.valid, self.test)

    @cached_property
    def train(self) -> RankingData:
        return self._part("train")

    @cached_property
    def valid(self) -> RankingData:
        return self._part("valid")

    @cached_property
    def test(self) -> RankingData:
        return self._part("test")

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write a folder that every command takes as its data."""
        with prepared_folder(folder, self.history, overwrite) as scratch:
            write_split(self.split, scratch)

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _part(self, name: str) -> RankingData:
        parts = self.parts
        return read(parts, part=name) if isinstance(parts, Path) else getattr(parts, name)


@contextmanager
def prepared_folder(
    folder: PathLike, history: History | ImpressionHistory, overwrite: bool
) -> Iterator[Path]:
    """Yield a scratch folder for the parts. They and the history replace all of an older run."""
    with atomic_folder(folder, overwrite=overwrite, replaces=_STALE) as scratch:
        yield scratch
        write_history(history, scratch)
