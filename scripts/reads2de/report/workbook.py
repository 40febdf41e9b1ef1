"""Write the results as one workbook, in which names are text cells, never dates or formulas."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import CONTRASTS, SWITCHED, get_method_title
from reads2de.analysis.results import AnalysisResults
from reads2de.analysis.view import ResultsView
from reads2de.report.xlsx import write_xlsx

MAX_CELLS = 1_500_000  # per sheet; spreadsheet programs are slow to open larger ones


@dataclass(frozen=True)
class _Sheet:
    name: str
    table: pd.DataFrame
    description: str


def write_workbook(results: AnalysisResults, path: Path) -> None:
    sheets = list(_build_sheets(ResultsView(results)))
    contents = pd.DataFrame(
        [(sheet.name, len(sheet.table), sheet.description) for sheet in sheets],
        columns=["sheet", "rows", "content"],
    )
    write_xlsx({"Contents": contents} | {sheet.name: sheet.table for sheet in sheets}, path)


def _build_sheets(view: ResultsView) -> Iterator[_Sheet]:
    results, primary = view.results, view.primary.method
    tables = results.de | {
        CONTRASTS: results.contrasts,
        SWITCHED: results.switched,
    }
    descriptions = {
        CONTRASTS: "Each contrast's genes, with shrunken fold changes",
        SWITCHED: "Genes that are expressed in some conditions only",
    } | {primary: "The table to publish: tested genes"}
    for method in sorted(tables, key=lambda method: method != primary):
        if (table := tables[method]) is not None:
            description = descriptions.get(method, "Cross-check: tested genes")
            name = "Switched" if method == SWITCHED else get_method_title(method)
            yield _build_ranked_sheet(name, table, description, f"de/{method}")
    for name, field, description in (
        ("Gene set tests", "gene_set_tests", "Rank-based tests significant"),
        ("Enrichment", "enrichment", "Gene sets over-represented"),
    ):
        if (table := getattr(results, field)) is not None:
            significant = table[table["fdr"] <= view.fdr_threshold]
            description += f" at FDR {view.fdr_threshold:g}"
            yield _build_ranked_sheet(name, significant, description, field)
    metrics = results.sample_metrics
    totals, size_factors = results.counts.sum(), results.size_factors
    samples = pd.concat(
        [
            results.samples,
            totals.rename("total_count"),
            size_factors.rename("size_factor"),
            metrics,
        ],
        axis=1,
    ).reset_index(names="sample", allow_duplicates=True)
    for name, table, description in (
        ("Clusters", results.clusters, "Significant genes by profile"),
        ("Reproduction", results.reproduction, "Published results beside these"),
        ("Housekeeping", results.housekeeping, "Each listed gene, by method"),
        ("Samples", samples, "The design, size factors and quality metrics"),
        ("Reads", results.quality, "Alignment and assignment, by run"),
    ):
        if table is not None:
            yield _limit_sheet(name, table, description, name.lower())
    for name, field, description in (
        ("Normalized counts", "normalized_counts", "Counts over size factors"),
        ("TPM", "tpm", "Transcripts per million"),
    ):
        if (table := getattr(results, field)) is not None:
            yield _limit_sheet(name, _rank_expression(view, table), description, field)


def _rank_expression(view: ResultsView, expression: pd.DataFrame) -> pd.DataFrame:
    """Return the genes with any read, with symbols, in the order of the primary comparison."""
    symbols, primary = view.results.symbols, view.primary
    expressed_rows = np.flatnonzero(view.results.counts.to_numpy().any(axis=1))
    rows = pd.unique(np.concatenate([primary.rows[primary.ranking], expressed_rows]))
    values = expression.reindex(symbols.index[rows]).round(2)
    table = pd.concat([symbols.iloc[rows].rename("symbol"), values], axis=1)
    return table.reset_index(allow_duplicates=True)


def _build_ranked_sheet(name: str, table: pd.DataFrame, description: str, stem: str) -> _Sheet:
    ranked = table.sort_values("p_value", kind="stable")
    return _limit_sheet(name, ranked, f"{description}, by p-value", stem)


def _limit_sheet(name: str, table: pd.DataFrame, description: str, file_stem: str) -> _Sheet:
    max_rows = MAX_CELLS // table.shape[1]
    if len(table) <= max_rows:
        return _Sheet(name, table, description)
    description += f": the first {max_rows:,} of {len(table):,} rows. {file_stem}.tsv has them all"
    return _Sheet(f"{name} (top)", table.head(max_rows), description)
