"""The options of every command that takes a saved model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rcrank.cli.data_options import Roles, column_list
from rcrank.cli.ranker_options import TreeOptions, feature_named
from rcrank.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rcrank.data.features import Schema
    from rcrank.data.ranking_data import RankingData
    from rcrank.evaluation.predictors import Predictor

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `rcrank train` or `ranker.save`.")
]
AnyModelArgument = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="An rcrank, LightGBM or XGBoost file, or DATA's column of scores."
    ),
]
PositionDecay = Annotated[
    float | None,
    typer.Option(
        help="Take the propensity to be position^-decay.",
        show_default="the model's, or estimated",
        rich_help_panel="Reading a table",
    ),
]
_PANEL = "Reading a prepared folder or MSLR"
# Values and the words of the rule itself match with both groups empty.
_NAME_IN_RULE = re.compile(
    r"""'[^']*'|"[^"]*"|(?<![<>])=\s*\w+|\bis\s+\w+|\b(?:and|or)\b|\b\d[\w.]*|`([^`]*)`|([\w.]+)""",
    re.IGNORECASE,
)


class Part(StrEnum):
    train = "train"
    valid = "valid"
    test = "test"


@dataclass(frozen=True)
class ScoredRows(Roles):
    """Which rows a model scores, and how to read them."""

    part: Annotated[Part, typer.Option(help="The part to use.", rich_help_panel=_PANEL)] = Part.test
    fold: Annotated[int, typer.Option(help="The fold, from 1.", rich_help_panel=_PANEL)] = 1

    def read(
        self, path: Path, models: Sequence[Predictor], extra: Sequence[str] = (), **options: Any
    ) -> RankingData:
        """The features of `models`, read as the first one remembers, and the `extra` columns."""
        from rcrank.io.read import read

        options |= self.keywords() | {"part": self.part.value}
        scores = [model.column for model in models if model.column]
        schemas = [model.schema for model in models if model.schema]
        readings = [m.fitted.reading for m in models if m.fitted and m.fitted.reading]
        options["reading"] = readings[0] if readings else None
        if schemas and all(schema.named for schema in schemas):
            options["schema"] = _features_of_all(schemas)
        elif schemas:  # Features go by position, so none may be set aside as an extra column.
            data = read(path, extra=scores, **options)
            extra = [name for name in extra if not _is_feature(name, tuple(data.X))]
            if not extra:
                return data
        return read(path, extra=list(dict.fromkeys([*scores, *extra])), **options)


def _new_items(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="New items")


@dataclass(frozen=True)
class ColdOptions:
    """What counts as history and as cold, where the model does not say or should be overruled."""

    exposure: Annotated[
        list[str] | None, _new_items("The features that hold an item's history.", "COLS")
    ] = None
    cold_value: Annotated[
        list[str] | None, _new_items("What they hold with no history, if not 0 or missing.", "X")
    ] = None
    cold_when: Annotated[
        list[str] | None, _new_items('A rule for cold rows, such as "item_age_days < 30".', "RULE")
    ] = None
    by: Annotated[str | None, _new_items("Give results for each value of this column.", "COL")] = (
        None
    )
    position_decay: PositionDecay = None

    def columns(self, models: Sequence[Predictor]) -> list[str]:
        """The columns that these options name, and that are no feature of `models`."""
        known = tuple(n for model in models if model.schema for n in model.schema.names)
        names = column_list(self.exposure, known)
        for rule in self.cold_when or ():
            for name in sorted((n for n in known if re.search(r"\W", n)), key=len, reverse=True):
                rule = rule.replace(name, " ")
            names += [quoted or bare for quoted, bare in _NAME_IN_RULE.findall(rule)]
        others = [name for name in names if name and not _is_feature(name, known)]
        return others + ([self.by] if self.by else [])

    def keywords(self, data: RankingData) -> dict[str, Any]:
        """The arguments for `rcrank.evaluate`, but for `by`."""
        from rcrank.evaluation.predictors import all_columns

        given: dict[str, Any] = {
            n: getattr(self, n) for n in ("exposure", "cold_value", "cold_when")
        }
        rules = TreeOptions(**given).settings(tuple(all_columns(data)))
        return rules | {"position_decay": self.position_decay}


def spelled(table: pd.DataFrame) -> str:
    """A table as the commands print it."""
    return table.to_string(index=False, na_rep="-", float_format="{:z.4f}".format)


def _is_feature(name: str, features: tuple[str, ...]) -> bool:
    try:
        return bool(feature_named(name, features, ""))
    except InputError:
        return False


def _features_of_all(schemas: Sequence[Schema]) -> Schema:
    from rcrank.data.features import Schema

    names = tuple(dict.fromkeys(name for schema in schemas for name in schema.names))
    categories: dict[int, tuple[Any, ...]] = {}
    for schema in schemas:
        for position, labels in schema.categories.items():
            place = names.index(schema.names[position])
            categories[place] = tuple(dict.fromkeys(categories.get(place, ()) + labels))
    return Schema(names, categories)
