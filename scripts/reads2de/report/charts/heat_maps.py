"""Heat maps with a column per sample: sample distances, and the expression of the top genes."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb

from reads2de.analysis.qc.similarity import compute_log_expression, compute_sample_distances
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.number_format import join_names
from reads2de.report.charts.canvas import (
    BLUE,
    LARGE_WIDTH,
    VERMILION,
    WIDTH,
    Canvas,
    Chart,
    estimate_text_width,
    get_level_style,
    make_level_legend,
    truncate_label,
)

TOP_GENE_COUNT = 30
_MAX_LABELLED_SAMPLES = 12
_MAX_IDENTIFIED_CELLS = 2500  # beyond it, the page identifies the columns only
_STRIP_HEIGHT = 6
_DIVERGING_COLORMAP = LinearSegmentedColormap.from_list("log2fc", [BLUE, "#f7f7f7", VERMILION])


def plot_sample_distances(view: ResultsView) -> Chart:
    order, similarity = view.sample_order, view.similarity
    expression = similarity.variable if similarity.adjusted is None else similarity.adjusted
    distances = compute_sample_distances(expression)[np.ix_(order, order)]
    label = "Distance (RMS log2 difference)"
    canvas = _draw_heat_map(
        view, distances, _get_sample_labels(view), (WIDTH, 190), label, cmap="Blues_r", vmin=0
    )
    names = [view.sample_names[sample] for sample in order]
    if len(names) <= _MAX_IDENTIFIED_CELLS**0.5:
        cells = np.indices(distances.shape).reshape(2, -1).T
        labels = [f"{names[x]} and {names[y]}: {distances[y, x]:.2f}" for y, x in cells]
        canvas.set_targets(cells[:, ::-1], labels, max_distance=50, column_count=len(names))
    else:
        points = np.column_stack([np.arange(len(names)), np.zeros(len(names))])
        canvas.set_targets(points, names, max_distance=WIDTH)
    adjusted = f", adjusted for {join_names(view.design.terms)}" if view.design.terms else ""
    return canvas.render(
        "sample-distances",
        "Sample distances",
        f"On the most variable genes{adjusted}. Dark blocks on the diagonal: replicates agree.",
    )


def plot_top_genes(view: ResultsView) -> Chart:
    top = view.primary.ranking[:TOP_GENE_COUNT]
    rows = view.primary.rows[top]
    expression = compute_log_expression(view.results, rows)[:, view.sample_order]
    centered = expression - expression.mean(axis=1, keepdims=True)
    order = _sort_by_peak_condition(centered, view.condition[view.sample_order])
    limit = float(np.quantile(np.abs(centered).max(axis=1), 0.75)) or 1.0
    canvas = _draw_heat_map(
        view,
        centered[order],
        [view.gene_names[row] for row in rows[order]],
        (LARGE_WIDTH, max(len(rows) * 10.5, 120)),
        "log2 ratio to gene mean",
        cmap=_DIVERGING_COLORMAP,
        clim=(-limit, limit),
    )
    subtitle = f"{view.primary.name}; {view.primary.is_significant[top].sum()} significant"
    return canvas.render("top-genes", f"The {len(rows)} smallest p-values", "", subtitle)


def _sort_by_peak_condition(centered: FloatArray, condition: IntArray) -> IntArray:
    """Order genes by the condition with the highest mean, then by that mean, descending."""
    levels = np.unique(condition)
    means = np.stack([centered[:, condition == level].mean(axis=1) for level in levels])
    return np.lexsort((-means.max(axis=0), means.argmax(axis=0)))


def _get_sample_labels(view: ResultsView) -> list[str]:
    if len(view.sample_names) > _MAX_LABELLED_SAMPLES:
        return []
    return [truncate_label(view.sample_names[sample], 80) for sample in view.sample_order]


def _draw_heat_map(
    view: ResultsView,
    values: FloatArray,
    row_labels: list[str],
    size: tuple[float, float],
    colorbar_label: str,
    **color_scale: Any,
) -> Canvas:
    """Draw `values` (rows x samples in `sample_order`) under a strip of condition colours."""
    column_labels = _get_sample_labels(view)
    canvas = Canvas(
        "Samples, by condition",
        "" if row_labels else "Samples, in the same order",
        width=size[0],
        height=size[1],
        rows=row_labels,
        max_label_width=90,
        legend=make_level_legend(view.levels),
        top=_STRIP_HEIGHT + 14,
        right=56,
        bottom=20 + max(map(estimate_text_width, column_labels), default=0),
    )
    axes = canvas.axes
    left, bottom, width, height = canvas.box
    for index, label in enumerate(column_labels):
        x = left + width * (index + 0.5) / len(column_labels)
        canvas.draw_text(x, bottom - 3, label, rotation=90, rotation_mode="anchor", ha="right")
    condition = view.condition[view.sample_order]
    colors = [[to_rgb(get_level_style(level)["color"]) for level in condition]]
    strip = axes.imshow(colors, aspect="auto", interpolation="none", clip_on=False)
    strip.set_extent((0, 1, 1 + 2 / height, 1 + (2 + _STRIP_HEIGHT) / height))
    strip.set_transform(axes.transAxes)
    if len(view.levels) <= width / 5:
        centers = (view.replicates.cumsum() - view.replicates / 2) / len(condition)
        y = bottom + height + _STRIP_HEIGHT + 7
        for level, center in enumerate(centers):
            canvas.draw_line([left + center * width], [y], ms=5, mew=0, **get_level_style(level))
    image = axes.imshow(values, aspect="auto", interpolation="none", **color_scale)
    axes.set(xlim=(-0.5, len(condition) - 0.5), ylim=(len(values) - 0.4, -0.6))
    axes.set(xticks=[], yticks=[], frame_on=False)
    colorbar_axes = axes.inset_axes((1 + 6 / width, 0.5 - 45 / height, 6 / width, 90 / height))
    canvas.figure.colorbar(image, colorbar_axes, label=colorbar_label)
    return canvas
