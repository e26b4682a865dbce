"""One self-contained HTML page of sentences, figures and tables."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rcrank import __version__
from rcrank.files import PathLike, atomic_file
from rcrank.report.style import save_figure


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
    """Write `report.html`, and each picture as PNG and SVG, into `folder`. All text is escaped."""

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
    path = Path(folder) / "report.html"
    with atomic_file(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
    return path


def _runs(blocks: Sequence[object]) -> list[tuple[str, list[object]]]:
    """Neighbouring blocks of one kind, under the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def _cell(value: object) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.4f}" if isinstance(value, float) else str(value)
