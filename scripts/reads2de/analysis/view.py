"""Cached values that the QC checks and the report derive from the results."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import (
    CONTRASTS,
    Comparison,
    get_fdr_threshold,
    get_switched_comparison,
    list_comparisons,
)
from reads2de.analysis.design import restore_design
from reads2de.analysis.gene_names import get_display_names
from reads2de.analysis.qc.housekeeping import check_housekeeping
from reads2de.analysis.qc.similarity import (
    Similarity,
    compare_samples,
    compute_log_expression,
    select_expressed_rows,
)
from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import FloatArray, IntArray
from reads2de.stats.design import Design


@dataclass(frozen=True)
class ResultsView:
    results: AnalysisResults

    @property
    def settings(self) -> dict[str, Any]:
        return self.results.summary["settings"]

    @cached_property
    def design(self) -> Design:
        return restore_design(self.results.samples, self.settings)

    @property
    def levels(self) -> tuple[str, ...]:
        return self.design.levels

    @property
    def condition(self) -> IntArray:
        return self.design.condition

    @property
    def replicates(self) -> IntArray:
        return self.design.replicates

    @cached_property
    def sample_names(self) -> list[str]:
        return self.results.samples.index.tolist()

    @cached_property
    def sample_order(self) -> IntArray:
        """Sample indices, sorted by condition."""
        return np.argsort(self.condition, kind="stable")

    @cached_property
    def gene_names(self) -> list[str]:
        return get_display_names(self.results)

    @cached_property
    def library_sizes(self) -> FloatArray:
        return self.results.counts.sum().to_numpy(float)

    @cached_property
    def fdr_threshold(self) -> float:
        return get_fdr_threshold(self.results)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return list_comparisons(self.results)

    @cached_property
    def primary(self) -> Comparison:
        """The comparison that answers the question that the settings ask.

        That is the user's first contrast, else the formula's last term, else the first contrast
        if `min_fold_change` is set, else the first method's first comparison.
        """
        contrasts = self.get_comparisons(CONTRASTS)
        entries = self.results.summary.get("contrasts", {})
        custom = [item for item in contrasts if entries[item.label]["kind"] == "custom"]
        terms = [item for item in contrasts if entries[item.label]["kind"] == "term"]
        is_requested = self.settings.get("formula") or self.settings.get("min_fold_change", 1) > 1
        return (custom or terms[::-1] or (is_requested and contrasts) or self.comparisons)[0]

    @cached_property
    def switched(self) -> Comparison | None:
        return get_switched_comparison(self.results)

    @cached_property
    def significant_rows(self) -> dict[str, set[int]]:
        """For each method, the rows of the genes significant in any of its comparisons."""
        rows: dict[str, set[int]] = {}
        for comparison in self.comparisons:
            # The union of pairwise calls does not hold the FDR, whereas `gene_fdr` does.
            fdr = np.asarray(comparison.table.get("gene_fdr", comparison.fdr))
            significant = comparison.rows[fdr <= self.fdr_threshold]
            rows.setdefault(comparison.method, set()).update(significant.tolist())
        return rows

    @cached_property
    def similarity(self) -> Similarity:
        expression = compute_log_expression(self.results, select_expressed_rows(self.results))
        return compare_samples(expression, self.design)

    @cached_property
    def housekeeping(self) -> pd.DataFrame:
        stored = self.results.housekeeping
        return check_housekeeping(self.results) if stored is None else stored

    @cached_property
    def read_counts(self) -> pd.DataFrame | None:
        """The integer columns of quality.tsv, summed over each sample's runs."""
        if self.results.quality is None:
            return None
        quality = self.results.quality.set_index("sample")
        by_sample = quality.select_dtypes("integer").groupby("sample").sum()
        return by_sample.reindex(self.sample_names, fill_value=0)

    def get_comparisons(self, method: str) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.method == method]
