"""Each method's results in one shape, whether it tests pairs of conditions or all at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.methods import load_method

# The tables under de/ that are not a method's.
CONTRASTS, SWITCHED = "contrasts", "switched"
_TITLES = {CONTRASTS: "Contrasts", SWITCHED: "Switched genes"}


def get_method_title(method: str) -> str:
    return _TITLES.get(method) or load_method(method).title


def get_fdr_threshold(results: AnalysisResults) -> float:
    return float(results.summary["settings"]["fdr"])


@dataclass(frozen=True)
class Comparison:
    """One family of tests: a p-value per gene, for one or several conditions against `versus`.

    A contrast has its name as the only condition, and an empty `versus`. Every array has one
    element or row per row of `table`.
    """

    method: str
    key: str  # unique in the study, and safe in a file name or URL
    conditions: tuple[str, ...]
    versus: str
    table: pd.DataFrame
    rows: IntArray  # each gene's row in the count table
    effects: FloatArray  # genes x conditions, log2 fold changes
    fdr_threshold: float

    @property
    def is_joint(self) -> bool:
        return len(self.conditions) > 1

    @property
    def title(self) -> str:
        return get_method_title(self.method)

    @property
    def label(self) -> str:
        return _format_label(self.conditions, self.versus)

    @property
    def name(self) -> str:
        return self.label if self.method == CONTRASTS else f"{self.title}: {self.label}"

    @cached_property
    def is_signed(self) -> bool:
        """False for a term with several degrees of freedom, which has no fold change."""
        return not np.isnan(self.effects).all()

    @cached_property
    def largest_effect_index(self) -> IntArray:
        """Per gene, the column of `effects` with the largest absolute value."""
        return np.abs(np.nan_to_num(self.effects)).argmax(axis=1)

    @cached_property
    def log2fc(self) -> FloatArray:
        return np.nan_to_num(self.effects[np.arange(len(self.rows)), self.largest_effect_index])

    @cached_property
    def p_value(self) -> FloatArray:
        return self.table["p_value"].to_numpy(float, na_value=1.0)

    @cached_property
    def fdr(self) -> FloatArray:
        return self.table["fdr"].to_numpy(float, na_value=1.0)

    @cached_property
    def mean(self) -> FloatArray:
        return self.table["mean"].to_numpy(float)

    @cached_property
    def is_significant(self) -> BoolArray:
        return self.fdr <= self.fdr_threshold

    @property
    def significant_count(self) -> int:
        return int(self.is_significant.sum())

    @property
    def is_up(self) -> BoolArray:
        return self.is_significant & (self.log2fc >= 0) & self.is_signed

    @property
    def is_down(self) -> BoolArray:
        return self.is_significant & (self.log2fc < 0)

    @cached_property
    def ranking(self) -> IntArray:
        """Indices by ascending p-value, then by descending absolute fold change."""
        return np.lexsort((-np.abs(self.log2fc), self.p_value))

    def select_top_significant(self, max_count: int) -> IntArray:
        return self.ranking[self.is_significant[self.ranking]][:max_count]


def list_comparisons(results: AnalysisResults) -> list[Comparison]:
    """Return the comparisons of each method, then the contrasts."""
    tables = results.de | {CONTRASTS: results.contrasts}
    return [
        comparison
        for method, table in tables.items()
        if table is not None
        for comparison in _split_table(results, method, table)
    ]


def get_switched_comparison(results: AnalysisResults) -> Comparison | None:
    if results.switched.empty:
        return None
    return _split_table(results, SWITCHED, results.switched)[0]


def _split_table(results: AnalysisResults, method: str, table: pd.DataFrame) -> list[Comparison]:
    if "contrast" in table:
        groups = [((name, ""), part) for name, part in table.groupby("contrast", sort=False)]
    elif "versus" in table:
        groups = list(table.groupby(["condition", "versus"], sort=False))
    else:
        control, *others = results.summary["design"]["levels"]
        groups = [((*others, control), table)]
    comparisons = []
    for number, ((*conditions, versus), part) in enumerate(groups, 1):
        columns = ["log2fc"] if "log2fc" in part else [f"log2fc_{name}" for name in conditions]
        slug = "-".join(re.findall("[A-Za-z0-9]+", _format_label(conditions, versus)))
        comparison = Comparison(
            method=method,
            key=f"{method}-{number}-{slug[:60]}" if len(groups) > 1 else method,
            conditions=tuple(conditions),
            versus=versus,
            table=part,
            rows=results.counts.index.get_indexer(part["gene"]),
            effects=part[columns].to_numpy(float),
            fdr_threshold=get_fdr_threshold(results),
        )
        comparisons.append(comparison)
    return comparisons


def _format_label(conditions: Sequence[str], versus: str) -> str:
    if len(conditions) > 1:
        return f"any difference among {len(conditions) + 1} conditions"
    return f"{conditions[0]} vs {versus}" if versus else conditions[0]
