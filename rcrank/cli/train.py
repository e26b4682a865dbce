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
    like: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL",
            help="Use this model's settings and columns. Other options change them.",
        ),
    ] = None,
    init_model: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Add trees to this LightGBM or rcrank model."),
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
    from rcrank.ranker import CurriculumRanker, load

    old = load(like) if like else None
    settings = old.get_params(deep=False) if old else {}
    stops = (settings | own).get("early_stopping_rounds") is not None
    train, held = _read(data, fold, valid, columns, stops, old)
    features = tuple(train.X.columns)
    if old and old.exposure is None and not train.exposure:  # Its own data had recorded them.
        settings["exposure"] = [old.model_.schema.names[f] for f in old.model_.no_history.features]
    settings |= trees.settings(features) | method.settings() | own
    settings |= reweighting.settings(features, settings.get("reweighting"))
    if trace:
        check_choice("The suffix of --trace", trace.suffix.lower(), (".png", ".svg"))
        if not settings.get("reweighting"):
            raise InputError("--trace draws TDRO's group weights. Add --tdro, or leave it out.")
    ranker = CurriculumRanker(**settings).set_params(progress=True)
    ranker.fit(train, eval_set=held, init_model=init_model, checkpoint=checkpoint).set_params(
        progress=False
    )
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
    path: Path,
    fold: int,
    valid: Path | None,
    columns: TrainingColumns,
    need_valid: bool,
    like: CurriculumRanker | None,
) -> tuple[RankingData, RankingData | None]:
    from rcrank.data.features import Schema
    from rcrank.data.splits import HELD_OUT_SHARE, hold_out
    from rcrank.io.folds import find_folds
    from rcrank.io.read import read

    options = columns.keywords()
    if like and like.model_.schema.named:
        options["features"] = options["features"] or list(like.model_.schema.names)
    train = read(path, fold=fold, reading=like and like.reading_, **options)
    if valid is None and need_valid:
        folds = find_folds(path)
        if not (folds and "valid" in folds[fold - 1]):
            return hold_out(train, HELD_OUT_SHARE)
        valid = path
    if valid is None:
        return train, None
    schema = Schema.of(train.X)
    return train, read(
        valid, part="valid", fold=fold, schema=schema, reading=train.reading, **columns.keywords()
    )


def _refuse_to_change(path: Path, written: Path, overwrite: bool) -> None:
    if path.is_file() and path.read_bytes() != written.read_bytes():
        check_new_file(path, overwrite=overwrite)


def _summary(ranker: CurriculumRanker, train: RankingData) -> str:
    model = ranker.model_
    names, exposure = model.schema.names, model.no_history.features
    lines = [f"Trained {ranker.n_estimators_:,} trees on {len(train):,} rows."]
    if exposure:
        listed = ", ".join(names[feature] for feature in exposure)
        lines += [f"The first {ranker.curriculum_depth_:,} see no exposure feature ({listed})."]
    else:
        lines += ["No exposure feature was named (--exposure), so there is no curriculum."]
    if model.base:
        lines += [f"They are added to the {len(model.base):,} trees of --init-model."]
    if ranker.position_bias_:
        lines += [ranker.position_bias_.describe()]
    if share := model.cold.holds(model.schema.encode(train.X)).mean():
        rule = model.cold.describe(names, model.schema.categories)
        lines += [f"A row is cold when {rule}: {share:.1%} of these."]
    for history in ranker.evals_result_.values():
        for metric, values in history.items():
            if ranker.n_estimators_:
                lines += [f"Validation {metric}: {values[ranker.n_estimators_ - 1]:.4f}."]
    return "\n".join(lines)
