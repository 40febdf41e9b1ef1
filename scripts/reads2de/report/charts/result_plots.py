"""Charts of the test results."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from reads2de.analysis.comparisons import Comparison, get_method_title
from reads2de.analysis.qc.housekeeping import LARGE_LOG2FC
from reads2de.analysis.qc.similarity import compute_log_expression
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray
from reads2de.core.number_format import format_count, join_names
from reads2de.report.charts.canvas import (
    BLACK,
    BLUE,
    GREY,
    LARGE_WIDTH,
    ROW_HEIGHT,
    VERMILION,
    Canvas,
    Chart,
    get_level_style,
    make_level_legend,
    truncate_label,
)

LABELLED_GENE_COUNT = 8
_MAX_HOUSEKEEPING_GENES = 30


def get_log2fc_label(comparison: Comparison) -> str:
    return "Largest log2 fold change" if comparison.is_joint else "log2 fold change"


def plot_effects(view: ResultsView, comparison: Comparison) -> Iterator[Chart]:
    """Yield the volcano and MA plots, or one plot of p-values if there is no fold change."""
    subtitle = f"{comparison.name}; FDR {comparison.fdr_threshold:g}"
    log2fc, log2fc_label = comparison.log2fc, get_log2fc_label(comparison)
    log_mean, mean_label = np.log10(np.maximum(comparison.mean, 0.1)), "Mean normalized count"
    log_p = -np.log10(np.maximum(comparison.p_value, 1e-300))
    limit = 1.08 * max(np.abs(log2fc).max(), 1)

    x, x_label = (log2fc, log2fc_label) if comparison.is_signed else (log_mean, mean_label)
    canvas = _draw_genes(comparison, x, log_p, x_label, "\N{EN DASH}log10 p-value")
    canvas.axes.set(xlim=(-limit, limit), ylim=(0, 1.08 * max(log_p.max(), 1)))
    if not comparison.is_signed:
        canvas.set_log_ticks("x", log_mean)
    top = comparison.select_top_significant(LABELLED_GENE_COUNT)
    labels = {int(index): view.gene_names[comparison.rows[index]] for index in top}
    canvas.label_points(np.column_stack([x, log_p]), labels)
    if not comparison.is_signed:
        title = "Significance by expression"
        yield canvas.render(f"significance-{comparison.key}", title, "", subtitle)
        return
    yield canvas.render(f"volcano-{comparison.key}", "Volcano plot", "", subtitle)

    if "log2fc_shrunk" in comparison.table:
        log2fc = comparison.table["log2fc_shrunk"].to_numpy(float, na_value=0)
        log2fc_label, limit = "Shrunken log2 fold change", 1.08 * max(np.abs(log2fc).max(), 1)
    canvas = _draw_genes(comparison, log_mean, log2fc, mean_label, log2fc_label)
    canvas.axes.axhline(0, color=BLACK, lw=0.5)
    canvas.axes.set_ylim(-limit, limit)
    canvas.set_log_ticks("x", log_mean)
    yield canvas.render(f"ma-{comparison.key}", "MA plot", "", subtitle)


def plot_overview(view: ResultsView) -> Iterator[Chart]:
    for method, diagnostics in view.results.summary["methods"].items():
        if len(view.levels) > 2 and "u" in diagnostics:
            yield _plot_pattern(view, method, diagnostics["u"], diagnostics["pattern_share"])
    significant_rows = {method: view.significant_rows[method] for method in view.results.de}
    if len(significant_rows) > 1 and any(significant_rows.values()):
        yield _plot_overlap(significant_rows)


def plot_housekeeping(view: ResultsView) -> Iterator[Chart]:
    genes = view.housekeeping.query("gene != ''").drop_duplicates("gene")
    genes = genes.head(_MAX_HOUSEKEEPING_GENES)
    if genes.empty:
        return
    rows = view.results.counts.index.get_indexer(genes["gene"])
    expression = compute_log_expression(view.results, rows)
    log2fc = expression - expression[:, view.condition == 0].mean(axis=1, keepdims=True)
    names = genes["symbol"].where(~genes["symbol"].duplicated(keep=False), genes["gene"])
    canvas = Canvas(
        truncate_label(f"log2 ratio to the mean of {view.levels[0]}", 190),
        rows=names.tolist(),
        height=max(len(genes) * 28, 60),
        legend=make_level_legend(view.levels),
    )
    limit = 1.1 * max(np.abs(log2fc).max(), 1.5)
    canvas.axes.axvspan(-LARGE_LOG2FC, LARGE_LOG2FC, color="#eef1f4", lw=0)
    canvas.axes.hlines(np.arange(1, len(genes)) - 0.5, -limit, limit, GREY, lw=0.4)
    offsets = np.linspace(-0.45, 0.45, len(view.levels) + 2)[1:-1]
    y = np.arange(len(genes))[:, None] + offsets[view.condition]
    for level in range(len(view.levels)):
        points = (values[:, view.condition == level].ravel() for values in (log2fc, y))
        canvas.axes.plot(*points, ls="", ms=3.5, mew=0, alpha=0.85, **get_level_style(level))
    canvas.axes.set_xlim(-limit, limit)
    labels = [
        f"{name} in {sample}: {value:+.2f}"
        for name, row in zip(names, log2fc, strict=True)
        for sample, value in zip(view.sample_names, row, strict=True)
    ]
    canvas.set_targets(
        np.column_stack([log2fc.ravel(), y.ravel()]), labels, column_count=y.shape[1]
    )
    caption = "Shaded: within twofold."
    yield canvas.render("housekeeping", "Housekeeping genes by sample", caption)


def _draw_genes(
    comparison: Comparison, x: FloatArray, y: FloatArray, x_label: str, y_label: str
) -> Canvas:
    groups = [("not significant", ~comparison.is_significant, GREY, 1.8)]
    if comparison.is_signed:
        groups += [
            ("down", comparison.is_down, BLUE, 2.4),
            ("up", comparison.is_up, VERMILION, 2.4),
        ]
    else:
        groups += [("significant", comparison.is_significant, VERMILION, 2.4)]
    legend = [
        (f"{mask.sum():,} {label}", {"color": color, "marker": "o"})
        for label, mask, color, _ in [*groups[1:], groups[0]]
    ]
    canvas = Canvas(x_label, y_label, width=LARGE_WIDTH, height=200, legend=legend)
    for _, mask, color, size in groups:
        canvas.draw_points(x[mask], y[mask], color, size if mask.sum() > 150 else 3.6)
    return canvas


def _plot_pattern(view: ResultsView, method: str, u: dict[str, float], fraction: float) -> Chart:
    """Plot u, or its negative if that is the direction in which most significant genes change."""
    values = np.array([u[level] for level in view.levels], float)
    comparison = view.get_comparisons(method)[0]
    loadings = comparison.effects[comparison.is_significant] @ (values[1:] - values[0])
    is_negated = np.sum(loadings < 0) > np.sum(loadings > 0)
    values *= -1 if is_negated else 1
    canvas = Canvas(
        "Relative log expression (" + "\N{EN DASH}" * int(is_negated) + "u)",
        width=LARGE_WIDTH,
        rows=view.levels,
        height=max(len(values) * (15 if len(values) <= 12 else ROW_HEIGHT), 80),
    )
    canvas.draw_bars(0, values, [get_level_style(level)["color"] for level in range(len(values))])
    limit = 1.1 * (np.abs(values).max() or 1)
    canvas.axes.set_xlim(-limit, limit)
    canvas.axes.axvline(0, color=BLACK, lw=0.5)
    canvas.set_row_targets([f"{a}: {b:+.2f}" for a, b in zip(view.levels, values, strict=True)])
    caption = "The direction of largest variation. No gene is significant, so it may be noise."
    if len(loadings):
        caption = (
            f"This pattern explains {fraction:.0%} of the signal. Of the significant genes, "
            f"{np.mean((loadings < 0) == is_negated):.0%} change in the direction shown, and the "
            "others in the opposite one."
        )
    return canvas.render(f"pattern-{method}", "Shared pattern", caption, comparison.name)


def _plot_overlap(significant_rows: dict[str, set[int]]) -> Chart:
    """Count genes by the exact subset of methods in which they are significant."""
    methods = list(significant_rows)
    gene_counts = Counter(
        tuple(method for method in methods if row in significant_rows[method])
        for row in set().union(*significant_rows.values())
    )
    subsets = [
        subset
        for size in range(len(methods), 0, -1)
        for subset in combinations(methods, size)
        if gene_counts[subset] or len(methods) == 2
    ]
    labels = [
        ("Both" if len(methods) == 2 else "All methods")
        if len(subset) == len(methods)
        else f"Only {join_names(map(get_method_title, subset))}"
        for subset in subsets
    ]
    counts = np.array([gene_counts[subset] for subset in subsets], float)
    canvas = Canvas(
        "Genes", width=LARGE_WIDTH, rows=labels, max_label_width=205, height=len(subsets) * 22
    )
    canvas.draw_bars(0, counts, BLUE)
    for row, count in enumerate(counts):
        canvas.axes.text(count + 0.03 * counts.max(), row, f"{count:,.0f}", va="center_baseline")
    canvas.axes.set_xlim(0, counts.max() * (1 + 45 / canvas.box[2]))
    canvas.axes.locator_params("x", nbins=2, integer=True)
    canvas.set_row_targets([f"{a}: {b:,.0f}" for a, b in zip(labels, counts, strict=True)])
    return canvas.render(
        "overlap",
        "Overlap between methods",
        f"The {format_count(gene_counts.total(), 'gene')} significant in any comparison.",
    )
