"""`rcrank position-bias`: how often each position of a click log is looked at."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rcrank.cli.data_options import DataPath, Roles
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.model_options import spelled
from rcrank.errors import DataWarning, InputError


@with_option_groups
def command(
    data: DataPath,
    columns: Roles,
    query: Annotated[
        str | None,
        typer.Option(help="What was searched for, to compare query-item pairs.", metavar="COL"),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw it, as a .png, .svg or .pdf.", metavar="FILE")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate position bias from a click log, with 95% intervals."""
    from rcrank.data.propensity import position_bias
    from rcrank.files import atomic_file, check_new_file
    from rcrank.io.read import read

    if plot is not None:
        check_new_file(plot, overwrite=overwrite)
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot {plot} must end in .png, .svg or .pdf.")
    log = read(data, extra=[query] if query else [], need_features=False, **columns.keywords())
    asked = None if log.extra is None or query is None else log.extra[query]
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # It is printed below.
        bias = position_bias(replace(log, propensity=None), query=asked)
    if bias is None:
        raise InputError(f"{data} has no positions. Name their column with --position.")
    typer.echo(f"{bias.describe()}\n\n{spelled(bias.table().astype({'position': int}))}")
    if plot is not None:
        from rcrank.report.audit_figures import position_figure
        from rcrank.report.style import write_figure

        with atomic_file(plot) as scratch:
            write_figure(position_figure(bias.table(), log.simulated), scratch)
        typer.echo(f"Wrote {plot}.", err=True)
