"""The tables that are derived from the test results: QC, expression matrices and gene sets."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from reads2de.analysis.results import AnalysisResults
from reads2de.config.model import Settings
lazy from reads2de.analysis.enrichment import compute_enrichment, match_gene_sets
lazy from reads2de.analysis.expression import compute_tpm, stabilize_variance
lazy from reads2de.analysis.qc.housekeeping import check_housekeeping
lazy from reads2de.analysis.qc.metrics import compute_sample_metrics
lazy from reads2de.analysis.rankings import build_rank_tables, run_gene_set_tests
lazy from reads2de.analysis.view import ResultsView
lazy from reads2de.genesets.readers import GeneSets, read_gene_sets


def load_gene_sets(settings: Settings) -> GeneSets | None:
    """Read the gene sets of `settings`, whose sources must be local paths."""
    if not settings.gene_sets and not settings.go_annotations:
        return None
    go_paths = [
        Path(path) if path else None for path in (settings.go_ontology, settings.go_annotations)
    ]
    return read_gene_sets([*map(Path, settings.gene_sets)], *go_paths)


def add_checks(
    results: AnalysisResults, gene_attributes: pd.DataFrame, settings: Settings
) -> AnalysisResults:
    view, counts = ResultsView(results), results.counts
    log_expression = stabilize_variance(results.normalized_counts.to_numpy()).round(3)
    results = replace(
        results,
        housekeeping=check_housekeeping(results),
        sample_metrics=compute_sample_metrics(results, gene_attributes),
        log_expression=pd.DataFrame(log_expression, counts.index, counts.columns),
        ranks=build_rank_tables(view),
    )
    if "length" in gene_attributes and (gene_attributes["length"] > 0).any():
        results = replace(results, tpm=compute_tpm(counts, gene_attributes["length"]).round(3))
    if gene_sets := load_gene_sets(settings):
        membership = match_gene_sets(results, gene_sets)
        results = replace(
            results,
            enrichment=compute_enrichment(results, membership),
            gene_set_tests=run_gene_set_tests(view, membership),
        )
    return results
