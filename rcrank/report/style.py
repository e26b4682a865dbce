"""How every figure looks and is saved. Nothing here touches pyplot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from rcrank.files import PathLike

# Okabe and Ito's colours, which stay distinct with the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MUTED = "#5F6B76"
_GRID = "#E4E8EC"
_DASHES = ("-", "--", ":", "-.")


class _LiteralFigure(Figure):
    """Draws text as it is written: a feature named `$x_$` is not a formula."""

    def draw(self, renderer: RendererBase) -> None:
        # A logarithmic axis spells its own powers of ten as formulas.
        powers = {
            label
            for axes in self.axes
            for axis in (axes.xaxis, axes.yaxis)
            if axis.get_scale() != "linear"
            for label in axis.get_ticklabels(which="both")
        }
        for text in self.findobj(Text):
            text.set_parse_math(text in powers)
        super().draw(renderer)


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    title: str = "",
    size: tuple[float, float] | None = None,
    simulated: bool = False,
    **subplots: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `size` is in inches; `subplots` takes `sharex=` etc."""
    figure = _LiteralFigure(size or (1.2 + 4 * columns, 0.8 + 2.9 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)
    for axes in panels:
        axes.set_prop_cycle(color=PALETTE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(color=MUTED, labelsize=9)
        axes.grid(color=_GRID)
        axes.set_axisbelow(True)
    if title:
        figure.suptitle(title, x=0.01, ha="left", fontsize=12, fontweight="bold")
    if simulated:
        figure.supxlabel("simulated data", x=0.99, ha="right", size=9, style="italic", color=MUTED)
    return figure, panels


def line_style(number: int) -> dict[str, Any]:
    """Colour and dashes of a figure's `number`-th line, distinct after the palette runs out."""
    lap, colour = divmod(number, len(PALETTE))
    return {"color": PALETTE[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def band(
    axes: Axes, x: ArrayLike, value: ArrayLike, low: ArrayLike, high: ArrayLike, **line: Any
) -> None:
    """A line with its interval shaded. `line` goes to `axes.plot`: label, color, marker..."""
    x, value, low, high = (np.asarray(part, dtype=float) for part in (x, value, low, high))
    (drawn,) = axes.plot(x, value, **{"marker": "o", "markersize": 4, **line})
    if len(x) == 1:
        axes.vlines(x, low, high, color=drawn.get_color(), alpha=0.3, linewidth=6)
    else:
        axes.fill_between(x, low, high, color=drawn.get_color(), alpha=0.16, linewidth=0)


def label_points(axes: Axes, x: ArrayLike, y: ArrayLike, names: Sequence[str]) -> None:
    """Name each point in the clearest place around it, with a line from the name to the point."""
    axes.autoscale_view()
    to_inches = axes.transData + axes.figure.dpi_scale_trans.inverted()
    points = np.column_stack([np.asarray(x), np.asarray(y)])
    spots = 72 * to_inches.transform(points)
    corner, far = 72 * (axes.transAxes + axes.figure.dpi_scale_trans.inverted()).transform(
        [(0, 0), (1, 1)]
    )
    angles = np.pi / 4 + np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    # The line from each point to the next is in the way too.
    taken = np.vstack([spots, *np.linspace(spots[:-1], spots[1:], 30)])
    sizes = np.full_like(taken, 2)
    for point, spot, name in zip(points, spots, names, strict=True):
        half = np.array([2.7 * len(name) + 1, 6])
        places = spot + np.vstack([ways * (half + reach) for reach in (13, 26, 42)])
        room = (np.abs(places[:, None] - taken) - half - sizes).max(axis=2).min(axis=1)
        inside = ((places - half > corner) & (places + half < far)).all(axis=1)
        place = places[np.argmax(room.clip(max=8) - 99 * ~inside)]
        taken, sizes = np.vstack([taken, place]), np.vstack([sizes, half])
        line = {"arrowstyle": "-", "color": MUTED, "lw": 0.7, "shrinkA": 0, "shrinkB": 2}
        where: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        axes.annotate(name, point, place - spot, fontsize=9, arrowprops=line, **where)


def say_empty(axes: Axes, reason: str) -> None:
    """Fill a panel that has nothing to show with the reason."""
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, reason, ha="center", va="center", color=MUTED, transform=axes.transAxes)


def write_figure(figure: Figure, path: Path) -> None:
    """Write a PNG, an SVG or a PDF, by the suffix: the same bytes each time."""
    undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
    # Publishers refuse the Type 3 fonts that matplotlib puts in a PDF by default.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "rcrank", "pdf.fonttype": 42}):
        figure.savefig(path, dpi=150, metadata=undated)


def save_figure(figure: Figure, folder: PathLike, name: str) -> Path:
    """Write `name.png`, `name.svg` and `name.pdf`, and return the SVG's path."""
    svg = Path(folder) / f"{name}.svg"
    svg.parent.mkdir(parents=True, exist_ok=True)
    write_figure(figure, svg.with_suffix(".png"))
    figure.set_layout_engine("none")  # The layout is settled, and costs more than the drawing.
    write_figure(figure, svg)
    write_figure(figure, svg.with_suffix(".pdf"))
    return svg
