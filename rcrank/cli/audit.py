"""`rcrank audit`: does a model bury new items?"""

from pathlib import Path
from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath
from rcrank.cli.groups import Jobs, Overwrite, with_option_groups
from rcrank.cli.model_options import AnyModelArgument, ColdOptions, ScoredRows
from rcrank.cli.study_options import print_findings


@with_option_groups
def command(
    model: AnyModelArgument,
    data: DataPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    cold: ColdOptions,
    rows: ScoredRows,
    age: Annotated[
        str | None,
        typer.Option(
            help="The item's age.", metavar="COL", show_default="a feature such as item_age"
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(help="The top places.", min=1, show_default="10, or a third of a short list"),
    ] = None,
    budget: Annotated[
        float, typer.Option(help="The share of overall NDCG@10 that a boost may cost.")
    ] = 0.01,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Report whether a model buries new items, and what a boost would buy and cost."""
    from rcrank.evaluation.any_model import as_predictor
    from rcrank.files import check_new_folder
    from rcrank.studies.audit import audit

    check_new_folder(out, overwrite=overwrite)
    models = [as_predictor(model, jobs)]
    found = rows.read(data, models, cold.columns(models) + ([age] if age else []), n_jobs=jobs)
    study = audit(
        models[0],
        found,
        by=cold.by,
        age=age,
        k=k,
        budget=budget,
        title=f"{Path(model).name} on {data.resolve().name}",
        **cold.keywords(found),
    )
    study.save(out, overwrite)
    print_findings(study, out)
