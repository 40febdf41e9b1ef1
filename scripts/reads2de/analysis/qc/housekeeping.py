"""Test results of the housekeeping genes, and selection of the study's most stable genes."""

from typing import Any

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import Comparison, list_comparisons
from reads2de.analysis.gene_names import GeneIndex
from reads2de.analysis.qc.organisms import detect_organism, find_gene_rows
from reads2de.analysis.results import AnalysisResults

LARGE_LOG2FC = 1.0

# Values of the `verdict` column by severity, which is 2 * (at least twofold) + significant.
TESTED_STATUSES = ("stable", "small change", "uncertain", "changed")

_COLUMNS = [
    *("query", "gene", "symbol", "method", "mean", "condition", "versus"),
    *("log2fc", "p_value", "fdr", "verdict"),
]


def check_housekeeping(results: AnalysisResults) -> pd.DataFrame:
    """Return a row for each method and each match of each housekeeping gene."""
    gene_index = GeneIndex(results.symbols)
    organism = detect_organism(results, gene_index)
    queries = results.summary["settings"].get("housekeeping")
    if queries is None:
        queries = organism.housekeeping if organism else ()
    all_comparisons = list_comparisons(results)
    comparisons_by_method = {
        method: [comparison for comparison in all_comparisons if comparison.method == method]
        for method in results.de
    }
    switched_genes = set(results.switched["gene"])
    records: list[dict[str, Any]] = []
    for query in dict.fromkeys(queries):
        defaults = {"query": query, "gene": "", "symbol": query, "condition": "", "versus": ""}
        rows = find_gene_rows(query, organism, gene_index)
        if not rows:
            absent = defaults | {"verdict": "absent"}
            records += [absent | {"method": method} for method in comparisons_by_method]
        for row in rows:
            gene = results.counts.index[row]
            untested = defaults | {
                "gene": gene,
                "symbol": results.symbols.iloc[row] or query,
                "mean": (results.counts.iloc[row] / results.size_factors).mean(),
                "verdict": "switched" if gene in switched_genes else "filtered",
            }
            records += [
                untested | {"method": method} | _select_worst_result(row, comparisons)
                for method, comparisons in comparisons_by_method.items()
            ]
    return pd.DataFrame(records, columns=_COLUMNS)


def select_stable_genes(results: AnalysisResults, gene_count: int = 10) -> pd.DataFrame:
    """Select by coefficient of variation among non-significant genes above the median mean."""
    comparisons = list_comparisons(results)
    significant_rows = np.concatenate([item.rows[item.is_significant] for item in comparisons])
    primary = comparisons[0]
    rows = np.setdiff1d(primary.rows[primary.mean >= np.median(primary.mean)], significant_rows)
    normalized = results.counts.to_numpy()[rows] / results.size_factors.to_numpy()
    means = normalized.mean(axis=1)
    table = pd.DataFrame(
        {"gene": results.counts.index[rows], "symbol": results.symbols.to_numpy()[rows]}
    )
    table = table.assign(mean=means, variation=normalized.std(axis=1, ddof=1) / means)
    return table.nsmallest(gene_count, "variation")


def _select_worst_result(row: int, comparisons: list[Comparison]) -> dict[str, Any]:
    """Return the result of gene `row` with the most severe status, or {} if it was not tested."""
    candidates = [
        {
            "condition": comparison.conditions[comparison.largest_effect_index[index]],
            "versus": comparison.versus,
            "log2fc": comparison.log2fc[index],
            "p_value": comparison.p_value[index],
            "fdr": comparison.fdr[index],
            "verdict": TESTED_STATUSES[
                2 * (abs(comparison.log2fc[index]) >= LARGE_LOG2FC)
                + comparison.is_significant[index]
            ],
        }
        for comparison in comparisons
        for index in np.flatnonzero(comparison.rows == row)
    ]
    return max(
        candidates,
        key=lambda result: (TESTED_STATUSES.index(result["verdict"]), -result["p_value"]),
        default={},
    )
