"""`rcrank explain`: why one item ranks where it does in its query."""

from numbers import Real
from typing import TYPE_CHECKING, Annotated

import typer

from rcrank.cli.data_options import DataPath
from rcrank.cli.groups import with_option_groups
from rcrank.cli.model_options import ModelPath, ScoredRows, spelled
from rcrank.errors import InputError, suggest

if TYPE_CHECKING:
    import numpy as np


@with_option_groups
def command(
    model: ModelPath,
    data: DataPath,
    rows: ScoredRows,
    query: Annotated[
        str | None,
        typer.Option(help="The query's id.", metavar="ID", show_default="the item's first query"),
    ] = None,
    why: Annotated[
        str | None,
        typer.Option(
            help="The item's id or, without item ids, its row's number from 1.",
            metavar="ID",
            show_default="the best cold item, or the top one",
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            help="An item to compare with.", metavar="ID", show_default="the query's mean"
        ),
    ] = None,
    top: Annotated[int, typer.Option(help="How many features to list.", min=1)] = 10,
) -> None:
    """Show which features lift or hold back one item in its query."""
    import numpy as np
    import pandas as pd

    from rcrank.evaluation.any_model import as_predictor

    predictor = as_predictor(model)
    found = rows.read(data, [predictor], need_labels=False)
    items = np.arange(1, len(found) + 1) if found.item is None else found.item
    if query is None:
        first = 0 if why is None else _find(why, items, "--why", "the data")
    else:
        first = _find(query, found.qid, "--query", "the data")
    members = found.qid == found.qid[first]
    X, items, place = found.X[members], items[members], f"query {found.qid[first]}"
    scores, parts = predictor.predict(X), predictor.contributions(X)
    if parts is None:
        raise InputError("A model with linear trees cannot split its scores by feature.")

    own = predictor.fitted.model if predictor.fitted else None
    cold = own.cold.holds(own.schema.encode(X)) if own else np.zeros(len(X), bool)
    row = int(np.lexsort((scores, cold))[-1]) if why is None else _find(why, items, "--why", place)
    others = slice(None) if against is None else [_find(against, items, "--against", place)]
    rival = "the query's mean" if against is None else f"item {against}"
    names = predictor.columns(X)
    X = X.rename(columns=str).reindex(columns=names, fill_value=0.0)
    effect = parts[row] - parts[others].mean(axis=0)
    theirs = X.iloc[others].mean(numeric_only=True) if against is None else X.iloc[others].iloc[0]
    table = pd.DataFrame({"value": X.iloc[row], rival: theirs}, names).map(_short)
    table = table.assign(effect=effect).rename_axis("feature").reset_index()

    ties = np.count_nonzero(scores == scores[row]) - 1
    lead = scores[row] - scores[others].mean()
    lines = [
        f"Item {items[row]}{' is cold, and' * bool(cold[row])} ranks "
        f"{1 + np.count_nonzero(scores > scores[row])} of {len(scores)} in {place}"
        f"{f', tied with {ties} more' * bool(ties)}. Its score of {scores[row]:.4f} is "
        f"{abs(lead):.4f} {'below' if lead < 0 else 'above'} {rival}."
    ]
    if own and own.no_history.features:
        is_exposure = np.isin(range(len(names)), own.no_history.features)
        table.insert(1, "kind", np.where(is_exposure, "exposure", "content"))
        lines.append(
            f"Content accounts for {effect[~is_exposure].sum():+z.4f} of the difference, and "
            f"exposure for {effect[is_exposure].sum():+z.4f}."
        )
    table = table.iloc[np.argsort(-abs(effect), kind="stable")]
    lines += ["", spelled(table[:top])]
    if rest := len(table[top:]):
        lines.append(f"The other {rest} add {table.effect[top:].sum():+z.4f}.")
    typer.echo("\n".join(lines))


def _find(wanted: str, ids: np.ndarray, option: str, place: str) -> int:
    import pandas as pd

    texts = pd.Series(ids).astype(str).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if not (found := texts == wanted).any():
        raise InputError(
            f"{option} {wanted} is not in {place}. {suggest(wanted, texts[:1000].unique())}"
        )
    return int(found.argmax())


def _short(value: object) -> str:
    return "-" if value != value else f"{value:.5g}" if isinstance(value, Real) else str(value)
