"""`rcrank demo`: depth studies in two simulated markets."""

from pathlib import Path
from typing import Annotated

import typer

from rcrank.cli.groups import Overwrite
from rcrank.cli.study_options import print_findings


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path(
        "rcrank-demo"
    ),
    overwrite: Overwrite = False,
) -> None:
    """See when the curriculum pays, in two simulated markets. It needs no data."""
    from rcrank.report.demo import NEXT_STEP
    from rcrank.studies.demo import demo
    from rcrank.studies.store import check_folder

    check_folder(out, "demo", overwrite)
    typer.echo("Simulating two markets, and training at five depths in each.", err=True)
    study = demo()
    study.save(out, overwrite=True)
    print_findings(study, out, NEXT_STEP)
