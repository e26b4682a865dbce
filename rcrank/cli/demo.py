"""`rcrank demo`: a depth study on the simulated marketplace."""

from pathlib import Path

import typer

from rcrank.cli.groups import Overwrite
from rcrank.cli.study_options import OutFolder, print_findings


def command(out: OutFolder = Path("rcrank-demo"), overwrite: Overwrite = False) -> None:
    """Run a depth study on a simulated marketplace. It needs no data."""
    from rcrank.data.marketplace import simulate
    from rcrank.ranker import CurriculumRanker
    from rcrank.studies.depth import sweep

    typer.echo("Simulating a marketplace, and training at six depths.", err=True)
    ranker = CurriculumRanker(n_estimators=200, num_leaves=15)
    title = "simulated marketplace"
    study = sweep(ranker, simulate(), folds=3, out=out, overwrite=overwrite, title=title)
    print_findings(study, out)
