"""Charts that compare the samples: read assignment, library size and similarity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reads2de.analysis.qc.similarity import compute_principal_components
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray
from reads2de.core.number_format import format_compact, join_names
from reads2de.report.charts.canvas import (
    BLUE,
    DARK_GREY,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    PURPLE,
    ROW_HEIGHT,
    SKY_BLUE,
    Canvas,
    Chart,
    Legend,
    get_level_style,
    make_level_legend,
)

_MAX_LABELLED_SAMPLES = 30
_CATEGORY_STYLES = {  # column of quality.tsv -> (label, colour)
    "assigned": ("Assigned", BLUE),
    "no_feature": ("No feature", SKY_BLUE),
    "ambiguous": ("Ambiguous", GREEN),
    "low_quality": ("Low mapping quality", PURPLE),
    "not_unique": ("Multi-mapped", ORANGE),
    "mate_unaligned": ("One mate unaligned", DARK_GREY),
    "not_aligned": ("Unaligned", GREY),
}


@dataclass(frozen=True)
class Pca:
    name: str
    title: str
    caption: str
    scores: FloatArray  # samples x 2
    axis_labels: list[str]
    labelled_samples: list[int]


def plot_reads(view: ResultsView) -> Iterator[Chart]:
    if view.read_counts is None:
        return
    canvas = _draw_sample_bars(view, view.read_counts["fragments"].to_numpy(float), "Fragments")
    yield canvas.render("reads", "Reads sequenced", "A read pair counts as one fragment.")
    counts = view.read_counts.filter(_CATEGORY_STYLES).iloc[view.sample_order]
    percentages = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    ends = percentages.to_numpy().cumsum(axis=1)
    styles = [_CATEGORY_STYLES[category] for category in counts]
    legend = [(label, {"color": color, "marker": "s"}) for label, color in styles]
    canvas = _make_sample_canvas(view, "Fragments (%)", legend)
    for index, (_, color) in enumerate(styles):
        canvas.draw_bars(ends[:, index - 1] if index else 0, ends[:, index], color)
    canvas.axes.set_xlim(0, 100)
    canvas.set_row_targets(
        [
            f"{sample}: "
            + ", ".join(f"{row[name]:.1f}% {_CATEGORY_STYLES[name][0].lower()}" for name in counts)
            for sample, row in percentages.iterrows()
        ]
    )
    caption = "Many reads without a feature indicate a wrong annotation, or DNA in the library."
    yield canvas.render("read-fates", "Read assignment", caption)


def plot_depth(view: ResultsView) -> Iterator[Chart]:
    yield _draw_sample_bars(view, view.library_sizes, "Reads assigned to genes").render(
        "depth", "Library sizes", "A small library has less power for weakly expressed genes."
    )
    yield _draw_sample_bars(view, view.results.size_factors.to_numpy(), "Size factor").render(
        "size-factors", "Size factors", "Counts are divided by these. They should follow depth."
    )


def list_pca(view: ResultsView) -> list[Pca]:
    """Return the plain PCA, and one without the fitted effects if the design has any."""
    similarity, sample_count = view.similarity, len(view.sample_names)
    labelled = [*similarity.swaps, *similarity.outliers][:_MAX_LABELLED_SAMPLES]
    labelled = list(dict.fromkeys([*labelled, *range(sample_count if sample_count <= 10 else 0)]))

    def build_pca(name: str, title: str, caption: str, expression: FloatArray) -> Pca:
        scores, fractions = compute_principal_components(expression)
        axis_labels = [f"PC{n} ({value:.0%} of variance)" for n, value in enumerate(fractions, 1)]
        return Pca(name, title, caption, scores, axis_labels, labelled)

    caption = f"The {len(similarity.variable):,} most variable genes. Replicates should cluster."
    plots = [build_pca("pca", "PCA", caption, similarity.variable)]
    if similarity.adjusted is not None:
        title = f"PCA, adjusted for {join_names(view.design.terms)}"
        caption = "The fitted effects are subtracted, as in the tests."
        plots.append(build_pca("pca-adjusted", title, caption, similarity.adjusted))
    return plots


def plot_pca(view: ResultsView, pca: Pca) -> Chart:
    x_label, y_label = pca.axis_labels
    canvas = Canvas(x_label, y_label, height=200, legend=make_level_legend(view.levels))
    canvas.axes.margins(0.1)
    size = 6 if len(pca.scores) <= 60 else 4
    for level in range(len(view.levels)):
        x, y = pca.scores[view.condition == level].T
        canvas.axes.plot(x, y, ls="", ms=size, mec="white", mew=0.4, **get_level_style(level))
    canvas.label_points(pca.scores, {i: view.sample_names[i] for i in pca.labelled_samples})
    return canvas.render(pca.name, pca.title, pca.caption)


def _make_sample_canvas(view: ResultsView, x_label: str, legend: Legend) -> Canvas:
    """Make a canvas with a row per sample, in `sample_order`."""
    sample_count = len(view.sample_names)
    if sample_count > _MAX_LABELLED_SAMPLES:
        y_label = f"{sample_count:,} samples, by condition"
        canvas = Canvas(x_label, y_label, height=220, legend=legend)
        canvas.axes.set_yticks([])
        return canvas
    names = [view.sample_names[sample] for sample in view.sample_order]
    return Canvas(x_label, height=max(sample_count * ROW_HEIGHT, 90), rows=names, legend=legend)


def _draw_sample_bars(view: ResultsView, values: FloatArray, x_label: str) -> Canvas:
    canvas = _make_sample_canvas(view, x_label, make_level_legend(view.levels))
    values, condition = values[view.sample_order], view.condition[view.sample_order]
    canvas.draw_bars(0, values, [get_level_style(level)["color"] for level in condition])
    if len(view.levels) > len(PALETTE):  # colours repeat, so add the markers
        for level in range(len(view.levels)):
            rows = np.flatnonzero(condition == level)
            x = values[rows] + 0.04 * values.max()
            canvas.axes.plot(x, rows, ls="", ms=4, mew=0, **get_level_style(level))
    canvas.axes.set_xlim(0, values.max() * 1.08)
    samples = zip(view.sample_order, map(format_compact, values), strict=True)
    canvas.set_row_targets([f"{view.sample_names[sample]}: {text}" for sample, text in samples])
    canvas.axes.xaxis.set_major_formatter(lambda value, _: format_compact(value))
    return canvas
