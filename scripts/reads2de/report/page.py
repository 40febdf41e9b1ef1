"""Write report.html, a self-contained page, with its figures and methods text also as files."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from reads2de.analysis.comparisons import CONTRASTS, Comparison
from reads2de.analysis.qc.checks import run_qc_checks
from reads2de.analysis.qc.housekeeping import select_stable_genes
from reads2de.analysis.results import AnalysisResults
from reads2de.analysis.view import ResultsView
from reads2de.core.files import write_atomically, write_text
from reads2de.report.charts import heat_maps, model, result_plots, samples
from reads2de.report.charts.canvas import Chart, use_chart_style
from reads2de.report.charts.profiles import plot_clusters
from reads2de.report.charts.reproduction import plot_reproduction
from reads2de.report.gene_sets import MAX_LISTED_SETS, build_gene_set_pane
from reads2de.report.methods_text import describe_methods, format_methods_file, list_references
from reads2de.report.payload import encode_payload, list_color_columns
from reads2de.report.templating import load_template, read_asset

# Per table, in figures/. The page itself plots every comparison.
MAX_PLOTTED_COMPARISONS = 12
_MAX_PLOTTED_CROSS_CHECKS = 4

# Concatenated into one module, so each may use the definitions of those before it.
_SCRIPTS = (
    *("payload", "dom", "state", "selection", "plot", "explorer", "comparison-plots"),
    *("sample-plots", "gene-panel", "gene-table", "export", "main"),
)


def write_report(results: AnalysisResults, output_directory: Path) -> None:
    """Write report.html, methods.txt and figures/. No other file is changed or deleted."""
    view = ResultsView(results)
    comparisons = _sort_comparisons(view)
    plotted = _select_plotted_comparisons(view)
    reproductions = results.summary.get("reproduction", [])
    with use_chart_style():
        charts: dict[str, list[Any]] = {
            "overview": list(result_plots.plot_overview(view)),
            "clusters": list(plot_clusters(view)),
            "reproduction": [
                plot_reproduction(view, entry, number)
                for number, entry in enumerate(reproductions, 1)
            ],
            "housekeeping": list(result_plots.plot_housekeeping(view)),
            "reads": list(samples.plot_reads(view)),
            "depth": list(samples.plot_depth(view)),
            "distances": [heat_maps.plot_sample_distances(view)],
        }
        model_charts = {name: list(model.plot_dispersions(view, name)) for name in results.de}
        panes = [build_gene_set_pane(view, item, item.key in plotted) for item in view.comparisons]
        pane_charts = ((pane.ranked_chart, pane.enriched_chart) for pane in panes)
        embedded = list(filter(None, chain(*charts.values(), *model_charts.values(), *pane_charts)))
        # The page draws interactive versions of these.
        interactive = chain(
            [heat_maps.plot_top_genes(view)],
            (samples.plot_pca(view, pca) for pca in samples.list_pca(view)),
            (model.plot_p_values(view.get_comparisons(name)) for name in view.significant_rows),
            *(result_plots.plot_effects(view, comparison) for comparison in plotted.values()),
        )
        _write_figures(chain(embedded, interactive), output_directory / "figures")
    methods = describe_methods(view)
    write_text(output_directory / "methods.txt", format_methods_file(methods))
    script = "\n".join(read_asset(f"{name}.js") for name in _SCRIPTS)
    page = load_template("report.html").render(
        view=view,
        results=results,
        summary=results.summary,
        comparisons=comparisons,
        checks=list(run_qc_checks(view).values()),
        charts=charts,
        model_charts=model_charts,
        pca_plots=samples.list_pca(view),
        color_columns=list_color_columns(view),
        gene_set_panes=panes,
        max_listed_sets=MAX_LISTED_SETS,
        top_gene_count=result_plots.LABELLED_GENE_COUNT,
        stable_genes=select_stable_genes(results),
        methods=methods,
        references=list_references(methods),
        payload=encode_payload(view, comparisons, embedded),
        style=read_asset("report.css"),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(output_directory / "report.html", page)


def _sort_comparisons(view: ResultsView) -> list[Comparison]:
    """Order as: the primary table, contrasts, other methods, switched genes."""
    comparisons = sorted(
        view.comparisons,
        key=lambda item: (item.method != view.primary.method, item.method != CONTRASTS),
    )
    return [*comparisons, view.switched] if view.switched else comparisons


def _select_plotted_comparisons(view: ResultsView) -> dict[str, Comparison]:
    """Return, by key, each table's comparisons with the most significant genes."""
    # With two conditions, contrasts that nobody asked for repeat the method's only comparison.
    is_repeated = len(view.levels) == 2 and view.primary.method != CONTRASTS
    candidates = [item for item in view.comparisons if not is_repeated or item.method != CONTRASTS]
    candidates.sort(key=lambda item: (item is not view.primary, -item.significant_count))
    selected: dict[str, Comparison] = {}
    for method in view.significant_rows:
        is_cross_check = method not in (view.primary.method, CONTRASTS)
        max_count = _MAX_PLOTTED_CROSS_CHECKS if is_cross_check else MAX_PLOTTED_COMPARISONS
        table_comparisons = [item for item in candidates if item.method == method]
        selected |= {item.key: item for item in table_comparisons[:max_count]}
    return selected


def _write_figures(charts: Iterable[Chart], directory: Path) -> None:
    for chart in charts:
        for suffix, content in (("svg", chart.svg), ("pdf", chart.pdf)):
            with write_atomically(directory / f"{chart.name}.{suffix}") as temporary_path:
                temporary_path.write_bytes(content)
