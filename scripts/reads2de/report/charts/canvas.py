"""The shared style and layout of the charts, and their rendering to SVG and PDF.

Margins are computed from estimated text widths. That is several times faster than matplotlib's
layout engines, and correct for scripts such as CJK, which matplotlib's fonts lack.
"""

import io
import logging
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.number_format import format_compact

# The palette of Okabe and Ito, which is distinguishable under the common colour deficiencies.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY_BLUE, BLACK, GREY = "#cc79a7", "#56b4e9", "#222b36", "#b4bcc6"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION, BLACK)
DARK_GREY = "#66717e"
_MARKERS = "os^Dv<>P"

WIDTH, LARGE_WIDTH = 288.0, 330.0  # all lengths are in points
ROW_HEIGHT = 11.5
_FONT_SIZE, _SMALL_FONT_SIZE = 8.5, 7.5
_LABEL_OFFSETS = sorted(
    product((5, -5, 14, -14, 28, -28), (0, 9, -9, 18, -18)), key=lambda offset: math.hypot(*offset)
)
_MAX_LEGEND_ENTRIES = 24
_MAX_VECTOR_POINTS = 600

type Legend = Sequence[tuple[str, dict[str, Any]]]  # (label, Line2D style)

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "reads2de",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.unicode_minus": False,
    "font.size": _FONT_SIZE,
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": DARK_GREY,
    "axes.titley": 1,  # a fixed position, so that matplotlib measures no tick label for it
    "legend.frameon": False,
    "legend.handlelength": 0.8,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.3,
    **dict.fromkeys(["legend.borderpad", "legend.borderaxespad"], 0.2),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], BLACK),
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
}


@dataclass(frozen=True)
class Targets:
    """What the page identifies under the pointer or keyboard: a label or a gene per point."""

    points: FloatArray  # n x 2, from the image's top left corner
    labels: Sequence[str] = ()
    gene_rows: IntArray | None = None
    max_distance: float = 10
    column_count: int = 1  # if the points form a grid


@dataclass(frozen=True)
class Chart:
    name: str  # the file name without its suffix
    title: str
    caption: str
    svg: bytes
    pdf: bytes
    size: tuple[float, float]
    targets: Targets | None


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply the report's style, ignoring the user's matplotlibrc."""
    # It warns that the PDF core fonts call their regular weight "medium".
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def get_level_style(index: int) -> dict[str, Any]:
    """Return a colour and a marker; the pair is unique for 56 levels."""
    return {"color": PALETTE[index % len(PALETTE)], "marker": _MARKERS[index % len(_MARKERS)]}


def make_level_legend(levels: Sequence[str]) -> Legend:
    return [(level, get_level_style(index)) for index, level in enumerate(levels)]


def estimate_text_width(text: str, font_size: float = _FONT_SIZE) -> float:
    def estimate_ems(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW@%…":
            return 1.0
        return 0.36 if character in "ijlrtfI.,:;' -()" else 0.74 if character.isupper() else 0.64

    return font_size * sum(map(estimate_ems, text))


def truncate_label(label: str, max_width: float, font_size: float = _FONT_SIZE) -> str:
    """Elide the middle of `label`, because similar labels tend to differ at their ends."""
    label = "".join(character if character.isprintable() else " " for character in label)
    text, length = label, min(len(label), 120)
    while length > 2 and estimate_text_width(text, font_size) > max_width:
        length -= 1
        text = f"{label[: length - length // 2]}…{label[-(length // 2) :]}"
    return text


class Canvas:
    """A figure with one axes, optional row labels at the left and an optional legend below."""

    def __init__(
        self,
        x_label: str,
        y_label: str = "",
        *,
        height: float = 170,
        width: float = WIDTH,
        rows: Sequence[str] = (),
        max_label_width: float = 130,
        legend: Legend = (),
        top: float = 8,
        right: float = 14,
        bottom: float = 32,
    ) -> None:
        labels = [truncate_label(row, max_label_width) for row in rows]
        left = max(map(estimate_text_width, labels), default=30)
        left += 20 if y_label or not rows else 10
        legend, column_count = _fit_legend(legend, width)
        legend_height = math.ceil(len(legend) / column_count) * ROW_HEIGHT + (5 if legend else 0)
        self.size = (width, top + height + bottom + legend_height)
        self.box = (left, bottom + legend_height, width - left - right, height)
        self.targets: Targets | None = None
        self.figure = Figure(figsize=(width / 72, self.size[1] / 72), dpi=72)
        self.axes = self.figure.add_axes(tuple(np.divide(self.box, self.size * 2)))
        self.axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        self.axes.set(xlabel=x_label, ylabel=y_label)
        self.axes.xaxis.set_label_coords(0.5, (14 - bottom) / height)
        self.axes.yaxis.set_label_coords((13 - left) / self.box[2], 0.5)
        if rows:
            self._label_rows(labels)
        if legend:
            handles = [Line2D([], [], ls="", ms=5, mew=0, **style) for _, style in legend]
            texts = [label for label, _ in legend]
            self.figure.legend(handles, texts, loc="lower center", ncols=column_count)

    def draw_points(self, x: FloatArray, y: FloatArray, color: str, size: float = 2.0) -> None:
        """Draw a scatter plot. A large one is rasterized, without the points that overlap."""
        if len(x) > _MAX_VECTOR_POINTS:
            cells = [np.rint((v - v.min()) * 600 / (np.ptp(v) or 1)) for v in (x, y)]
            _, visible = np.unique(cells[0] * 1000 + cells[1], return_index=True)
            x, y = x[visible], y[visible]
        rasterized = len(x) > _MAX_VECTOR_POINTS
        self.axes.plot(x, y, "o", color=color, ms=size, mew=0, alpha=0.75, rasterized=rasterized)

    def draw_bars(
        self, starts: FloatArray | float, ends: FloatArray, colors: str | Sequence[str]
    ) -> None:
        """Draw a horizontal bar per row, as one collection, which is much faster than `barh`."""
        rows = np.arange(len(ends))
        half = 0.38 if self.box[3] / len(ends) > 4 else 0.5
        starts = np.broadcast_to(starts, len(ends))
        corners = [(starts, -half), (ends, -half), (ends, half), (starts, half)]
        polygons = np.stack([np.column_stack([x, rows + offset]) for x, offset in corners], axis=1)
        self.axes.add_collection(PolyCollection(list(polygons), facecolors=colors, linewidths=0))
        self.axes.set_ylim(len(ends) - 0.4, -0.6)

    def label_points(self, points: FloatArray, labels: dict[int, str]) -> None:
        """Label rows of `points` (n x 2) at the nearest free offset; skip those that have none."""
        self.axes.autoscale_view()
        left, bottom, width, height = self.box
        x, y = self.axes.transData.transform(points).T
        for index, label in labels.items():
            text = truncate_label(label, 90, _SMALL_FONT_SIZE)
            text_width = estimate_text_width(text, _SMALL_FONT_SIZE)
            for x_offset, y_offset in _LABEL_OFFSETS:
                text_x, text_y = x[index] + x_offset, y[index] + y_offset
                start = text_x if x_offset > 0 else text_x - text_width
                end = start + text_width
                is_inside = left + 2 < start and end < left + width and 6 < text_y - bottom < height
                is_covered = (abs(y - text_y) < 5.5) & (x > start - 2) & (x < end + 2)
                if is_inside and not is_covered.any():
                    alignment = "left" if x_offset > 0 else "right"
                    self.draw_text(text_x, text_y, text, ha=alignment, size=_SMALL_FONT_SIZE)
                    if y_offset or abs(x_offset) > 5:
                        line_x = [x[index], text_x - np.sign(x_offset)]
                        self.draw_line(line_x, [y[index], text_y], color=DARK_GREY, lw=0.4)
                    # Two rows of obstacle points keep later labels off this one.
                    obstacle_x = np.arange(start, end + 4, 4)
                    x = np.concatenate([x, obstacle_x, obstacle_x])
                    y = np.concatenate([y, np.repeat([text_y - 3, text_y + 3], len(obstacle_x))])
                    break

    def set_log_ticks(self, axis: str, values: FloatArray) -> None:
        """Fit the `axis` ("x" or "y") to log10 `values`, and label it in the original units."""
        low, high = values.min() - 0.15, values.max() + 0.15
        digits = (1, 2, 5) if high - low < 1.8 else (1,)
        exponents = range(math.floor(low), math.ceil(high), 1 + int(high - low) // 8)
        ticks = [digit * 10.0**exponent for exponent in exponents for digit in digits]
        getattr(self.axes, f"set_{axis}ticks")(np.log10(ticks), list(map(format_compact, ticks)))
        getattr(self.axes, f"set_{axis}lim")(low, high)

    def draw_text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Draw at figure coordinates, in points."""
        self.figure.text(x / self.size[0], y / self.size[1], text, va="center_baseline", **style)

    def draw_line(self, x: list[float], y: list[float], **style: Any) -> None:
        """Draw at figure coordinates, in points."""
        width, height = self.size
        self.figure.add_artist(Line2D(np.divide(x, width), np.divide(y, height), **style))

    def set_targets(self, points: np.ndarray, labels: Sequence[str] = (), **options: Any) -> None:
        """Set the `Targets`, at `points` in data coordinates."""
        self.targets = Targets(points, labels, **options)

    def set_row_targets(self, labels: Sequence[str]) -> None:
        points = np.column_stack([np.zeros(len(labels)), np.arange(len(labels))])
        self.set_targets(points, labels, max_distance=self.size[0])

    def render(self, name: str, title: str, caption: str, subtitle: str = "") -> Chart:
        """Add the title above the figure, so that a saved file names what it shows."""
        width, height = self.size
        for line in reversed(_wrap_text(subtitle, width - 4, _FONT_SIZE)):
            self.draw_text(2, (height := height + ROW_HEIGHT) - 6, line, color=DARK_GREY)
        for line in reversed(_wrap_text(title, width - 4, 10.5)):
            self.draw_text(2, (height := height + 13) - 7, line, size=9.75, weight="bold")
        height += 3
        options: Any = {"dpi": 240, "bbox_inches": Bbox.from_bounds(0, 0, width / 72, height / 72)}
        svg, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None}, **options)
        # Helvetica covers Windows-1252 and needs no embedding, which takes three times as long.
        text = svg.getvalue().decode()
        is_western = len(text.encode("cp1252", "ignore")) == len(text)
        with matplotlib.rc_context({"pdf.use14corefonts": is_western}):
            self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, **options)
        if targets := self.targets:
            points = self.axes.transData.transform(targets.points) * (1, -1) + (0, height)
            targets = replace(targets, points=points)
        return Chart(name, title, caption, svg.getvalue(), pdf.getvalue(), (width, height), targets)

    def _label_rows(self, labels: list[str]) -> None:
        """Draw text artists, which cost a tenth of what ticks do."""
        left, bottom, _, height = self.box
        self.axes.set(yticks=[], ylim=(len(labels) - 0.4, -0.6))
        for row, label in enumerate(labels):
            y = bottom + height * (1 - (row + 0.6) / (len(labels) + 0.2))
            self.draw_text(left - 4, y, label, ha="right")


def _wrap_text(text: str, max_width: float, font_size: float) -> list[str]:
    length = int(len(text) * max_width / (estimate_text_width(text, font_size) or 1))
    lines = textwrap.wrap(text, max(length, 10), max_lines=4, placeholder="…")
    return [truncate_label(line, max_width * 1.08, font_size) for line in lines]


def _fit_legend(legend: Legend, width: float) -> tuple[Legend, int]:
    """Return the truncated entries, and the number of columns that fit in `width`."""
    entries = [(truncate_label(text, width - 30), style) for text, style in legend]
    if len(entries) > _MAX_LEGEND_ENTRIES:
        entries[_MAX_LEGEND_ENTRIES - 1 :] = [
            (f"and {len(entries) - _MAX_LEGEND_ENTRIES + 1} more", {})
        ]
    widths = [estimate_text_width(label) + 19 for label, _ in entries]
    return entries, max(1, len(entries) if sum(widths) <= width else int(width // max(widths)))
