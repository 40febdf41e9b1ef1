"""The published fold changes against this analysis's."""

import numpy as np

from reads2de.analysis.comparisons import get_method_title
from reads2de.analysis.summary import Reproduction
from reads2de.analysis.view import ResultsView
from reads2de.report.charts.canvas import BLACK, BLUE, ORANGE, Canvas, Chart

_OUTCOME_COLORS = {"recovered": BLUE, "not significant": ORANGE, "opposite direction": BLACK}


def plot_reproduction(view: ResultsView, entry: Reproduction, number: int) -> Chart | None:
    """Plot one entry of the summary's `reproduction`. A gene list has no fold changes to plot."""
    table = view.results.reproduction
    assert table is not None
    key = [entry["published"], entry["method"], entry["comparison"]]
    table = table[(table[["published", "method", "comparison"]] == key).all(axis=1)]
    table = table[table["outcome"].isin(_OUTCOME_COLORS)]
    points = table[["published_log2fc", "log2fc"]].to_numpy(float)
    is_finite = np.isfinite(points).all(axis=1)
    if not is_finite.any():
        return None
    table, points = table[is_finite], points[is_finite]
    canvas = Canvas(
        "Published log2 fold change" + ", reversed" * entry["is_reversed"],
        "log2 fold change here",
        height=200,
        legend=[
            (outcome, {"color": color, "marker": "o"}) for outcome, color in _OUTCOME_COLORS.items()
        ],
    )
    for outcome, color in _OUTCOME_COLORS.items():
        x, y = points[table["outcome"] == outcome].T
        canvas.draw_points(x, y, color, 2.4 if len(points) > 150 else 3.6)
    canvas.axes.axline((0, 0), slope=1, color=BLACK, lw=0.5)
    canvas.set_targets(points, gene_rows=view.results.counts.index.get_indexer(table["gene"]))
    return canvas.render(
        f"reproduction-{number}",
        "Published and reproduced fold changes",
        "The genes that were published as significant. The line is equality.",
        f"{get_method_title(entry['method'])}: {entry['comparison']}; {entry['published']}",
    )
