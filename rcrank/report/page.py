"""One self-contained HTML page of sentences, figures and tables."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rcrank import __version__
from rcrank.files import PathLike, atomic_file
from rcrank.report.style import save_figure

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # Either would be read as an option of a line break.
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "−": "$-$", "–": "--"}
    | {"λ": r"$\lambda$"}
)


@dataclass(frozen=True)
class Picture:
    """A figure, saved beside the page under `name`. Narrow neighbours share a row."""

    name: str
    figure: Figure
    caption: str = ""


@dataclass(frozen=True)
class Table:
    """A frame without its index. Cells under the mask `strong` are set in bold.

    A cell's text after a line break, such as an interval, is set small.
    """

    frame: pd.DataFrame
    caption: str = ""
    strong: pd.DataFrame | None = None


Block = str | Picture | Table


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs (plain strings), pictures and tables."""

    title: str
    blocks: Sequence[Block]


def write_page(
    folder: PathLike,
    title: str,
    lead: Sequence[str],
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    simulated: bool = False,
) -> Path:
    """Write `report.html`, `tables.tex`, and each picture as PNG, SVG and PDF. Text is escaped."""

    def embed(picture: Picture) -> str:
        svg = save_figure(picture.figure, folder, picture.name)
        return "data:image/svg+xml;base64," + b64encode(svg.read_bytes()).decode()

    pages = Environment(
        loader=PackageLoader("rcrank.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(embed=embed, cell=_cell, runs=_runs)
    html = pages.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        lead=lead,
        sections=sections,
        simulated=simulated,
        version=__version__,
    )
    if tables := [one for part in sections for one in part.blocks if isinstance(one, Table)]:
        with atomic_file(Path(folder) / "tables.tex") as scratch:
            scratch.write_text("\n".join(map(_latex, tables)), encoding="utf-8")
    path = Path(folder) / "report.html"
    with atomic_file(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
    return path


def _latex(table: Table) -> str:
    """A float that needs the package booktabs. A cell's later lines are set small, under it."""

    def cell(value: object, strong: bool = False) -> str:
        first, *rest = _cell(value).translate(_LATEX).split("\n")
        lines = [rf"\textbf{{{first}}}" if strong else first, *(rf"\tiny {one}" for one in rest)]
        return r"\shortstack[l]{" + r" \\ ".join(lines) + "}" if rest else lines[0]

    frame = table.frame
    marks = np.zeros(frame.shape, bool) if table.strong is None else table.strong.to_numpy()
    rows = zip(frame.itertuples(index=False), marks, strict=True)
    return "\n".join(
        [
            r"\begin{table}\centering\small",
            rf"\caption{{{' '.join(table.caption.split()).translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{'l' * frame.shape[1]}}}\toprule",
            " & ".join(map(cell, frame.columns)) + r" \\ \midrule",
            *(" & ".join(map(cell, *row, strict=True)) + r" \\" for row in rows),
            "\\bottomrule\n\\end{tabular}\n\\end{table}\n",
        ]
    )


def _runs(blocks: Sequence[object]) -> list[tuple[str, list[object]]]:
    """Neighbouring blocks of one kind, under the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def _cell(value: object) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.4f}" if isinstance(value, float) else str(value)
