"""Diagnostic charts of each method's fit: p-values, dispersions and shrinkage."""

from collections.abc import Iterator

import numpy as np

from reads2de.analysis.comparisons import Comparison, get_method_title
from reads2de.analysis.view import ResultsView
from reads2de.report.charts.canvas import (
    BLACK,
    BLUE,
    GREY,
    SKY_BLUE,
    Canvas,
    Chart,
    make_level_legend,
)
from reads2de.stats.types import PairDiagnostics

_MIN_DISPERSION = 1e-4


def plot_dispersions(view: ResultsView, method: str) -> Iterator[Chart]:
    comparison = view.get_comparisons(method)[0]
    pairs = view.results.summary["methods"][method].get("comparisons", [PairDiagnostics()])
    if "dispersion" in comparison.table:
        yield _plot_gene_dispersions(comparison, pairs[0])
    if "curve" in pairs[0]:
        yield _plot_shrinkage_curves(method, pairs)


def plot_p_values(comparisons: list[Comparison]) -> Chart:
    first = comparisons[0]
    edges = np.linspace(0, 1, 21)
    histograms = [np.histogram(comparison.p_value, edges)[0] for comparison in comparisons]
    if len(comparisons) == 1:
        canvas = Canvas("P-value", "Genes")
        canvas.axes.stairs(histograms[0], edges, fill=True, color=SKY_BLUE, lw=0)
    else:
        legend = make_level_legend([comparison.label for comparison in comparisons])
        canvas = Canvas("P-value", "Genes", legend=legend)
        for histogram, (_, style) in zip(histograms, legend, strict=True):
            canvas.axes.plot(edges[1:] - 0.025, histogram, lw=1, ms=3, mew=0, **style)
    canvas.axes.axhline(len(first.rows) / 20, color=BLACK, lw=0.7, ls="--")
    canvas.axes.set(xlim=(0, 1), ylim=(0, None))
    subtitle = first.name if len(comparisons) == 1 else first.title
    return canvas.render(f"p-values-{first.method}", "P-values", "", subtitle)


def _plot_gene_dispersions(comparison: Comparison, diagnostics: PairDiagnostics) -> Chart:
    dispersions = comparison.table["dispersion"].to_numpy(float, na_value=0)
    x = np.log10(np.maximum(comparison.mean, 0.1))
    y = np.log10(np.maximum(dispersions, _MIN_DISPERSION))
    canvas = Canvas("Mean normalized count", "Dispersion")
    canvas.draw_points(x, y, GREY, 2 if len(x) > 500 else 3.6)
    bins = np.array_split(np.argsort(x), min(16, len(x) // 25 + 1))
    medians = np.array([(np.median(x[indices]), np.median(y[indices])) for indices in bins])
    canvas.axes.plot(*medians.T, color=BLUE, lw=1.4)
    caption = (
        f"Biological coefficient of variation: "
        f"{np.sqrt(np.median(dispersions)):.0%} for the median gene. Blue: running median."
    )
    if "target" in diagnostics:
        target = np.log10(max(diagnostics["target"], _MIN_DISPERSION))
        canvas.axes.axhline(target, color=BLACK, lw=0.7, ls="--")
        y = np.append(y, target)
        caption += (
            f" Dashed: the median gene's shrinkage target ({diagnostics['target']:.3g}), "
            f"which has a weight of {diagnostics['shrinkage']:.0%}."
        )
    canvas.set_log_ticks("x", x)
    canvas.set_log_ticks("y", y)
    order = comparison.ranking
    canvas.set_targets(np.column_stack([x[order], y[order]]), gene_rows=comparison.rows[order])
    return canvas.render(f"dispersion-{comparison.method}", "Dispersion", caption, comparison.name)


def _plot_shrinkage_curves(method: str, pairs: list[PairDiagnostics]) -> Chart:
    legend = make_level_legend([f"{pair['condition']} vs {pair['versus']}" for pair in pairs])
    canvas = Canvas("Shrinkage target", "Mean squared difference, % of maximum", legend=legend)
    points = []
    for pair, (_, style) in zip(pairs, legend, strict=True):
        targets, differences = (np.array(pair["curve"][key], float) for key in ("target", "asd"))
        differences = 100 * differences / (differences.max() or 1)
        canvas.axes.plot(targets, differences, lw=1, color=style["color"])
        selected = np.interp(pair["target"], targets, differences)
        canvas.axes.plot(pair["target"], selected, ms=6, mec="white", mew=0.5, zorder=3, **style)
        points.append((pair["target"], selected))
    canvas.axes.set_ylim(-3, 105)
    canvas.set_targets(np.array(points), [label for label, _ in legend])
    value = f" ({pairs[0]['target']:.3g})" if len(pairs) == 1 else ""
    return canvas.render(
        f"shrinkage-{method}",
        f"Shrinkage curve, {get_method_title(method)}",
        f"The difference between shrunken and moment estimates. Marked: the target used{value}.",
    )
