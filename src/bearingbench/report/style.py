"""The style, sizes and file formats of all report figures."""

import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bearingbench.report.table_layout import measure_text

COLUMN_INCHES, PAGE_INCHES = 3.5, 7.16  # IEEE's widths.
LINE_INCHES = 0.13
SMALL_POINTS = 7
MAX_TICK_LABELS = 60
GRAY = "#b8bec6"
# Okabe and Ito's colors, which color-blind readers can distinguish.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#8c6d31")
_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_HEIGHT_INCHES = 60
# STIX matches IEEE's Times, and is embedded faster than DejaVu. The others supply missing glyphs.
_FONTS = ("STIXGeneral", "DejaVu Sans", "Microsoft YaHei", "Arial Unicode MS", "Noto Sans CJK JP")
_RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # Automatic placement measures every tick label again.
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
    "text.hinting": "no_hinting",  # Faster, and text has the same width in PNG and PDF.
    "text.parse_math": False,  # Users' names may contain dollar signs.
    "text.usetex": False,
}


def apply_style() -> AbstractContextManager[None]:
    installed = set(fontManager.get_font_names())
    return rc_context(_RC_PARAMS | {"font.family": [name for name in _FONTS if name in installed]})


@dataclass(frozen=True)
class ReportFigure:
    title: str
    caption: str
    figure: Figure

    def write_files(self, stem: Path) -> None:
        figure = self.figure
        # Matplotlib's own wrapping parses dollar signs as mathematics.
        title = wrap_text(self.title, figure.get_figwidth())
        figure.suptitle(title, fontsize=8)
        height_inches = figure.get_figheight() + LINE_INCHES * count_lines([title])
        figure.set_figheight(min(height_inches, _MAX_HEIGHT_INCHES))
        # A figure that owns a layout engine is drawn twice for each file.
        ConstrainedLayoutEngine().execute(figure)
        figure.savefig(stem.with_suffix(".png"), dpi=figure.dpi, pil_kwargs={"compress_level": 3})
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})


def create_subplots(
    width_inches: float, height_inches: float, *shape: int, **options: Any
) -> tuple[Figure, np.ndarray]:
    """Return a figure and a 2-D array of axes. `shape` is (rows, columns), by default (1, 1)."""
    figure = Figure(figsize=(width_inches, height_inches), dpi=200)
    return figure, figure.subplots(*shape, squeeze=False, **options)


def get_color(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def get_line_style(index: int) -> dict[str, Any]:
    """A color, and a dash pattern for grayscale print."""
    return {"color": get_color(index), "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)]}


def _measure_inches(text: str) -> float:
    """At 8 points, with a margin for lines that have more wide characters than the average."""
    return 1.1 * measure_text(text) * 8 / 72


def wrap_text(text: str, width_inches: float) -> str:
    length = max(int(len(text) * width_inches / max(_measure_inches(text), 1e-3)), 4)
    return textwrap.fill(text, length, break_on_hyphens=any(len(w) > length for w in text.split()))


def shorten_text(text: str, max_length: int = 25) -> str:
    """Keep both ends, where generated names differ."""
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[:half]}…{text[-half:]}"


def count_lines(texts: Sequence[str]) -> int:
    return sum(text.count("\n") + 1 for text in texts)


def add_legend_below(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Enlarge the figure by the legend. Explicit labels may start with an underscore."""
    labels = [wrap_text(label, figure.get_figwidth() - 0.6) for label in labels]
    figure.set_figheight(figure.get_figheight() + LINE_INCHES * (count_lines(labels) + 1))
    figure.legend(handles, labels, loc="outside lower center", labelspacing=0.2)


def create_heat_map(
    values: np.ndarray,
    texts: np.ndarray,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    limits: tuple[float, float],
) -> tuple[Figure, Axes]:
    """Draw `texts` on cells that are shaded by `values`. NaN leaves a cell empty."""
    label_inches = min(max(map(_measure_inches, row_labels)) + 0.05, 1.6)
    text_length = max(len(line) for text in texts.flat for line in str(text).split("\n"))
    is_narrow = label_inches + (0.15 + text_length / 18) * len(column_labels) <= COLUMN_INCHES
    width_inches = COLUMN_INCHES if is_narrow else PAGE_INCHES
    cell_inches = (width_inches - label_inches) / len(column_labels)
    rows = [wrap_text(label, label_inches) for label in row_labels]
    columns = [wrap_text(label, cell_inches + 0.08) for label in column_labels]
    row_lines = max(count_lines([text]) for text in [*rows, *map(str, texts.flat)])
    header_lines = max(count_lines([text]) for text in columns)
    height_inches = 0.4 + LINE_INCHES * (header_lines + (row_lines + 0.6) * len(rows))
    figure, ((axes,),) = create_subplots(width_inches, height_inches)
    low, high = limits
    axes.pcolormesh(values, cmap="Blues", vmin=low, vmax=high, edgecolors="w", linewidth=1)
    for row, column in np.argwhere(~np.isnan(values)):
        color = "white" if values[row, column] > low + 0.6 * (high - low) else "black"
        style = {"ha": "center", "va": "center", "color": color, "in_layout": False}
        axes.text(column + 0.5, row + 0.5, texts[row, column], fontsize=SMALL_POINTS, **style)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, fontsize=SMALL_POINTS)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    format_matrix_axes(axes)
    return figure, axes


def format_matrix_axes(axes: Axes) -> None:
    axes.invert_yaxis()
    axes.tick_params(left=False, bottom=False, length=0)
    axes.spines[:].set_visible(False)


def set_category_labels(
    axes: Axes, axis: Literal["x", "y"], labels: Sequence[str], offset: float = 0.5
) -> None:
    """Label each position plus `offset`, unless there are too many. Ticks would be far slower."""
    (axes.xaxis if axis == "x" else axes.yaxis).set_ticks([])
    if len(labels) > MAX_TICK_LABELS:
        return
    texts = list(map(shorten_text, labels))
    if axis == "x":
        transform, *_ = axes.get_xaxis_text1_transform(3)
        style: dict[str, Any] = {"ha": "center", "va": "top", "rotation": 90}
        figure = axes.get_figure(root=True)
        assert figure
        figure.set_figheight(figure.get_figheight() + max(map(len, texts)) / 20)
    else:
        transform, *_ = axes.get_yaxis_text1_transform(3)
        style = {"ha": "right", "va": "center"}
    for index, text in enumerate(texts):
        x, y = (index + offset, 0) if axis == "x" else (0, index + offset)
        axes.text(x, y, text, transform=transform, fontsize=SMALL_POINTS, **style)
