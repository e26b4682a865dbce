"""`rcrank recommend`: from an event log, or a saved recommender, to each user's best items."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rcrank.cli.data_options import column_list
from rcrank.cli.groups import Overwrite, with_option_groups
from rcrank.cli.log_options import LogColumns
from rcrank.cli.predict import printed_file
from rcrank.errors import InputError, check_number
from rcrank.files import check_new_file, check_new_folder

_IDS = "Ids with commas, or a file with a column of them."


@with_option_groups
def command(
    source: Annotated[
        Path, typer.Argument(help="An event log to learn from, or a folder that --save wrote.")
    ],
    columns: LogColumns,
    items: Annotated[
        Path | None, typer.Option(help="The catalogue; for a saved recommender, new items.")
    ] = None,
    events: Annotated[Path | None, typer.Option(help="New events for a saved recommender.")] = None,
    validation: Annotated[
        Path | None, typer.Option(help="Further events that choose settings.")
    ] = None,
    users: Annotated[
        str | None, typer.Option(help=f"Whom to recommend to. {_IDS}", show_default="everyone")
    ] = None,
    k: Annotated[int, typer.Option("--k", "-k", help="The items in each list.")] = 20,
    among: Annotated[str | None, typer.Option(help=f"The only items to list. {_IDS}")] = None,
    exclude: Annotated[
        Path | None, typer.Option(help="A table of users and items to leave out.")
    ] = None,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="Let a user's own items be listed again.")
    ] = False,
    text_model: Annotated[
        str | None, typer.Option(help="A sentence-transformers model: its name or folder.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The CSV to write.", show_default="standard output")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Keep the recommender here. With no --users or --out, lists nothing."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes what is held out, and the trees.")] = 0,
    jobs: Annotated[int | None, typer.Option(help="Threads.", show_default="every core")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Recommend items to users from an event log, new items included."""
    from rcrank.recommender import Recommender
    from rcrank.report.csv import write_csv

    check_number("k", k, 1, whole=True)
    if out is not None:
        check_new_file(out, overwrite=overwrite)
    if save is not None:
        check_new_folder(save, overwrite=overwrite)
    whom, within = _ids(users, "user"), _ids(among, "item")
    if any((source / name).exists() for name in ("recommender.json", "signals.npz")):
        if validation or text_model or columns != LogColumns():
            raise InputError(
                f"{source} is already fitted, so --validation, --text-model and column options "
                "would do nothing. Leave them out, or give the log to fit again."
            )
        recommender = Recommender.load(source, n_jobs=jobs)
        recommender.progress = True
        if events or items:
            recommender.update(events, items)
    elif events is not None:
        raise InputError(f"--events updates a saved recommender, and {source} is none. Drop it.")
    else:
        recommender = Recommender(
            None, text_model, seed, repeats=repeats, n_jobs=jobs, progress=True
        ).fit(source, items, validation, **columns.keywords())
        typer.echo(recommender, err=True)
    if save is not None:
        recommender.save(save, overwrite)
        typer.echo(f"Recommender: {save}", err=True)
        if users is None and out is None:
            return
    whom = recommender.history_.log.users if whom is None else whom
    top = recommender.recommend(whom, k, within, exclude, repeats or None)
    with printed_file() if out is None else nullcontext(out) as path:
        write_csv(top, path)
    if out is not None:
        typer.echo(f"Lists for {top['user'].nunique():,} users: {out}", err=True)


def _ids(given: str | None, role: str) -> list[Any] | None:
    if given is None or not Path(given).is_file():
        if given is not None and Path(given).suffix in (".csv", ".tsv", ".txt", ".parquet"):
            raise InputError(f"{given} does not exist. Give a file of {role} ids, or the ids.")
        return None if given is None else [*column_list([given])]
    from rcrank.io.cells import to_ids
    from rcrank.logs.inputs import Layout

    table = Layout().open(Path(given), f"The {role}s")
    name = table.columns[0] if table.shape[1] == 1 else Layout().find(table, role)
    return to_ids(table[name]).tolist()
