"""The options of every command that takes a saved model."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import Roles

if TYPE_CHECKING:
    from rcrank.data.features import Schema
    from rcrank.data.ranking_data import RankingData

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `rcrank train` or `ranker.save`.")
]
_PANEL = "Reading a prepared folder or MSLR"


class Part(StrEnum):
    train = "train"
    valid = "valid"
    test = "test"


@dataclass(frozen=True)
class ScoredRows(Roles):
    """Which rows a model scores, and how to read them."""

    part: Annotated[Part, typer.Option(help="The part to use.", rich_help_panel=_PANEL)] = Part.test
    fold: Annotated[int, typer.Option(help="The fold, from 1.", rich_help_panel=_PANEL)] = 1

    def read(self, path: Path, schema: "Schema", **options: Any) -> "RankingData":
        from rcrank.io.read import read

        options |= self.keywords() | {"part": self.part.value}
        return read(path, schema=schema, **options)
