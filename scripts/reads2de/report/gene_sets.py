"""The significant gene sets of one comparison, as tables and charts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import Comparison
from reads2de.analysis.view import ResultsView
from reads2de.report.charts.canvas import BLUE, LARGE_WIDTH, VERMILION, Canvas, Chart, Legend

MAX_LISTED_SETS = 12
_DIRECTION_COLORS = {"up": VERMILION, "down": BLUE, "any": BLUE}


@dataclass(frozen=True)
class GeneSetPane:
    comparison: Comparison
    ranked: dict[str, pd.DataFrame]  # condition -> significant rank-based tests
    enriched: dict[str, pd.DataFrame]  # direction -> over-represented sets
    ranked_chart: Chart | None
    enriched_chart: Chart | None


def build_gene_set_pane(view: ResultsView, comparison: Comparison, plot: bool) -> GeneSetPane:
    tests = _select_significant(view.results.gene_set_tests, comparison, comparison.conditions)
    conditions = ("",) if comparison.is_joint else comparison.conditions
    enrichment = _select_significant(view.results.enrichment, comparison, conditions)
    ranked = dict(list(tests.groupby("condition", sort=False)))
    enriched = dict(list(enrichment.groupby("direction", sort=False)))
    ranked_chart = enriched_chart = None
    if plot and ranked and not comparison.is_joint:
        legend = [
            (name, {"color": _DIRECTION_COLORS[name], "marker": "s"}) for name in ("down", "up")
        ]
        ranked_chart = _draw_sets(tests, legend).render(
            f"gene-sets-{comparison.key}", "Rank-based gene set tests", "", comparison.name
        )
    if plot and "any" in enriched:
        subtitle = f"{comparison.name}; all significant genes"
        enriched_chart = _draw_sets(enriched["any"], ()).render(
            f"enrichment-{comparison.key}", "Over-represented gene sets", "", subtitle
        )
    return GeneSetPane(comparison, ranked, enriched, ranked_chart, enriched_chart)


def _select_significant(
    table: pd.DataFrame | None, comparison: Comparison, conditions: tuple[str, ...]
) -> pd.DataFrame:
    if table is None or table.empty:
        return pd.DataFrame(columns=["condition", "direction"])
    table = table[table["fdr"] <= comparison.fdr_threshold]
    is_match = (table["method"] == comparison.method) & (table["versus"] == comparison.versus)
    return table[is_match & table["condition"].isin(conditions)]


def _draw_sets(table: pd.DataFrame, legend: Legend) -> Canvas:
    table = table.head(MAX_LISTED_SETS)
    log_fdr = -np.log10(np.maximum(table["fdr"].to_numpy(float), 1e-300))
    canvas = Canvas(
        "\N{EN DASH}log10 FDR",
        # A name may repeat its term, followed by an accession for which there is no space.
        rows=[
            row.term if row.name.startswith(row.term) else row.name for row in table.itertuples()
        ],
        max_label_width=210,
        width=LARGE_WIDTH,
        height=max(len(table) * 15, 30),
        legend=legend,
    )
    canvas.draw_bars(0, log_fdr, [_DIRECTION_COLORS[name] for name in table["direction"]])
    canvas.axes.set_xlim(0, log_fdr.max() * 1.05)
    canvas.axes.locator_params("x", nbins=3)
    canvas.set_row_targets([f"{row.name}: FDR {row.fdr:.2g}" for row in table.itertuples()])
    return canvas
