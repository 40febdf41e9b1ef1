"""Line plots of the clusters of expression profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from reads2de.analysis.view import ResultsView
from reads2de.core.number_format import format_count
from reads2de.report.charts.canvas import (
    WIDTH,
    Canvas,
    Chart,
    estimate_text_width,
    get_level_style,
    make_level_legend,
    truncate_label,
)


def plot_clusters(view: ResultsView) -> Iterator[Chart]:
    """Yield a chart per cluster, in the order of their numbers, with a line per series."""
    clusters, layout = view.results.clusters, view.results.summary.get("clusters")
    if clusters is None or layout is None:
        return
    points = pd.DataFrame.from_dict(layout["points"], orient="index")
    series = points["series"].unique().tolist()
    is_numeric = points["x"].dtype.kind in "if"
    codes, labels = pd.factorize(points["x"])
    x = points["x"].to_numpy(float) if is_numeric else codes
    ticks = [] if is_numeric else [truncate_label(str(label), 90) for label in labels]
    tick_width = max(map(estimate_text_width, ticks), default=0)
    is_rotated = (tick_width + 4) * len(ticks) > WIDTH - 70
    for number, genes in clusters.groupby("cluster"):
        profiles = genes[[f"profile_{condition}" for condition in points.index]].to_numpy()
        lower, median, upper = np.quantile(profiles, [0.25, 0.5, 0.75], axis=0)
        canvas = Canvas(
            truncate_label(layout["x"], 200),
            "z-score of log expression",
            height=120,
            legend=make_level_legend(series) if len(series) > 1 else (),
            bottom=26 + tick_width if is_rotated else 32,
        )
        for index, name in enumerate(series):
            mask, style = (points["series"] == name).to_numpy(), get_level_style(index)
            canvas.axes.fill_between(
                x[mask], lower[mask], upper[mask], color=style["color"], alpha=0.18, lw=0
            )
            canvas.axes.plot(x[mask], median[mask], lw=1.2, ms=4, mew=0, **style)
        if ticks:
            canvas.axes.set_xticks(range(len(ticks)), ticks, rotation=90 * is_rotated)
            canvas.axes.set_xlim(-0.5, len(ticks) - 0.5)
        descriptions = [f"{name}: {z:+.2f}" for name, z in zip(points.index, median, strict=True)]
        canvas.set_targets(np.column_stack([x, median]), descriptions)
        title = f"Cluster {number}: {format_count(len(genes), 'gene')}"
        yield canvas.render(f"cluster-{number}", title, "", f"Significant for {layout['source']}")
