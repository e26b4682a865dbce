"""`rcrank export`: write a model for the engine that will serve it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.model_options import ModelPath, ScoredRows


class Format(StrEnum):
    lightgbm = "lightgbm"
    xgboost = "xgboost"
    elasticsearch = "elasticsearch"
    opensearch = "opensearch"
    solr = "solr"
    onnx = "onnx"


@with_option_groups
def command(
    model: ModelPath,
    rows: ScoredRows,
    format: Annotated[
        Format,
        typer.Option(
            help="lightgbm, xgboost, solr, onnx, or elasticsearch or opensearch for their LTR "
            "plugins.",
            metavar="ENGINE",
            case_sensitive=False,
        ),
    ],
    out: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")],
    sample: Annotated[
        Path | None,
        typer.Option(help="Count the rows of this data that float32 changes.", metavar="DATA"),
    ] = None,
    shift: Annotated[
        float, typer.Option(help="Add this to every score, where negative ones are not allowed.")
    ] = 0.0,
    overwrite: Overwrite = False,
) -> None:
    """Write a model, with its gate and boost, for another engine."""
    from rcrank.evaluation.fitted import load_fitted
    from rcrank.evaluation.predictors import RcrankPredictor
    from rcrank.files import check_new_file
    from rcrank.model.export import export
    from rcrank.model.export.solr import companions

    for file in out, *(companions(out) if format == Format.solr and out.name else ()):
        check_new_file(file, overwrite=overwrite)
    loaded, features = load_fitted(model), None
    if sample is not None:
        features = rows.read(sample, [RcrankPredictor(loaded)], need_labels=False).X
    report = export(loaded.model, format.value, out, features, shift=shift)
    typer.echo(f"Wrote {', '.join(map(str, report.files))}.\n{report}")
    if sample is None and format != Format.lightgbm:
        typer.echo("This engine reads float32. Add --sample DATA to see if that changes any score.")
