"""`rcrank train`: fit one model and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rcrank.cli.data_options import DataPath, TrainingColumns
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.ranker_options import MethodOptions, OneModelOptions, TdroOptions, TreeOptions
from rcrank.errors import InputError, check_choice
from rcrank.files import atomic_file, check_new_file

if TYPE_CHECKING:
    from rcrank.data.ranking_data import RankingData
    from rcrank.ranker import CurriculumRanker


@with_option_groups
def command(
    data: DataPath,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    trees: TreeOptions,
    method: MethodOptions,
    reweighting: TdroOptions,
    columns: TrainingColumns,
    single: OneModelOptions,
    valid: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Validation data.",
            show_default="with --early-stopping, DATA's own validation part, or a fifth of DATA",
        ),
    ] = None,
    fold: Annotated[int, typer.Option(help="The fold to train on, where DATA has several.")] = 1,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep progress here, and go on from it.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw TDRO's group weights, as PNG or SVG.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a ranker, and save it as one file."""
    # A resumed run may find its own model there; that is settled once the bytes are known.
    for path in filter(None, (out, trace)):
        check_new_file(path, overwrite=overwrite or checkpoint is not None)
    own = single.settings()
    from rcrank.ranker import CurriculumRanker

    train, held = _read(data, fold, valid, columns, "early_stopping_rounds" in own)
    features = tuple(train.X.columns)
    settings = trees.settings(features) | method.settings() | reweighting.settings(features) | own
    if trace:
        check_choice("The suffix of --trace", trace.suffix.lower(), (".png", ".svg"))
        if "reweighting" not in settings:
            raise InputError("--trace draws TDRO's group weights. Add --tdro, or leave it out.")
    ranker = CurriculumRanker(**settings).set_params(progress=True)
    ranker.fit(train, eval_set=held, checkpoint=checkpoint).set_params(progress=False)
    with atomic_file(out) as scratch:
        ranker.save(scratch)
        _refuse_to_change(out, scratch, overwrite)
    if trace:
        from rcrank.report.groups import group_figure
        from rcrank.report.style import write_figure

        figure = group_figure(ranker.group_trace_, ranker.groups_, train.simulated)
        with atomic_file(trace) as scratch:
            write_figure(figure, scratch)
            _refuse_to_change(trace, scratch, overwrite)
    typer.echo(f"{_summary(ranker, train)}\nModel: {out}")


def _read(
    path: Path, fold: int, valid: Path | None, columns: TrainingColumns, need_valid: bool
) -> tuple["RankingData", "RankingData | None"]:
    from rcrank.data.features import Schema
    from rcrank.data.splits import HELD_OUT_SHARE, hold_out
    from rcrank.io.folds import find_folds
    from rcrank.io.read import read

    train = read(path, fold=fold, **columns.keywords())
    if valid is None and need_valid:
        folds = find_folds(path)
        if not (folds and "valid" in folds[fold - 1]):
            return hold_out(train, HELD_OUT_SHARE)
        valid = path
    if valid is None:
        return train, None
    schema = Schema.of(train.X)
    return train, read(valid, part="valid", fold=fold, schema=schema, **columns.keywords())


def _refuse_to_change(path: Path, written: Path, overwrite: bool) -> None:
    if path.is_file() and path.read_bytes() != written.read_bytes():
        check_new_file(path, overwrite=overwrite)


def _summary(ranker: "CurriculumRanker", train: "RankingData") -> str:
    model = ranker.model_
    names, exposure = model.schema.names, model.no_history.features
    lines = [f"Trained {ranker.n_estimators_:,} trees on {len(train):,} rows."]
    if exposure:
        listed = ", ".join(names[feature] for feature in exposure)
        lines += [f"The first {ranker.curriculum_depth_:,} see no exposure feature ({listed})."]
    else:
        lines += ["No exposure feature was named (--exposure), so there is no curriculum."]
    if model.cold.features:
        share = model.cold.holds(model.schema.encode(train.X)).mean()
        rule = model.cold.describe(names, model.schema.categories)
        lines += [f"A row is cold when {rule}: {share:.1%} of these."]
    for history in ranker.evals_result_.values():
        for metric, values in history.items():
            lines += [f"Validation {metric}: {values[ranker.n_estimators_ - 1]:.4f}."]
    return "\n".join(lines)
