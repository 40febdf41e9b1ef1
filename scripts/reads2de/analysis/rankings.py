"""Gene rankings for each comparison, and the rank-based gene set tests on them."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from reads2de.analysis.comparisons import Comparison
from reads2de.analysis.expression import stabilize_variance
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray
from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.genesets.membership import Membership
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
lazy from reads2de.genesets.rank_test import run_rank_test

_CAMERA = Reference(
    "Wu and Smyth 2012",
    "Wu D, Smyth GK (2012). Camera: a competitive gene set test accounting for inter-gene "
    "correlation. Nucleic Acids Research 40:e133.",
)
_MIN_P_VALUE = 1e-300
_TIE_BREAK_WEIGHT = 1e-6  # of log2fc, which orders the genes at p = 1 and at _MIN_P_VALUE
_COLUMNS = [
    *("method", "condition", "versus", "source", "term", "name", "set_size", "direction"),
    *("correlation", "statistic", "p_value", "fdr"),
]


@dataclass(frozen=True)
class Ranking:
    key: str  # safe in a file name
    comparison: Comparison
    condition: str
    scores: FloatArray  # a signed z-score for each gene of `comparison`; NaN if it has no p-value


def list_rankings(view: ResultsView) -> list[Ranking]:
    """Return a ranking for each signed comparison, or for each condition of a joint one."""
    rankings = []
    for comparison in view.comparisons:
        if comparison.is_joint:
            for index, condition in enumerate(comparison.conditions):
                errors = comparison.table[f"se_{condition}"].to_numpy(float)
                scores = comparison.effects[:, index] / np.where(errors > 0, errors, np.nan)
                tokens = re.findall("[A-Za-z0-9]+", f"{condition} vs {comparison.versus}")
                key = f"{comparison.key}-{index + 1}-{'-'.join(tokens)[:60]}"
                rankings.append(Ranking(key, comparison, condition, scores))
        elif comparison.is_signed:
            p_values = comparison.table["p_value"].to_numpy(float).clip(_MIN_P_VALUE)
            scores = -special.ndtri(p_values / 2) * np.sign(comparison.log2fc)
            scores += _TIE_BREAK_WEIGHT * comparison.log2fc
            rankings.append(Ranking(comparison.key, comparison, comparison.conditions[0], scores))
    return rankings


def build_rank_tables(view: ResultsView) -> dict[str, pd.DataFrame]:
    """Return the `gene` and `score` columns of each .rnk file, by descending score."""
    names = np.array(view.gene_names, dtype=object)
    tables = {}
    for ranking in list_rankings(view):
        table = pd.DataFrame({"gene": names[ranking.comparison.rows], "score": ranking.scores})
        # GSEA requires unique names, so the most highly expressed gene represents its symbol.
        table = table.iloc[np.argsort(-ranking.comparison.mean, kind="stable")]
        table = table.dropna().drop_duplicates("gene").round(9)
        tables[ranking.key] = table.sort_values(
            "score", ascending=False, kind="stable", ignore_index=True
        )
    return tables


def run_gene_set_tests(view: ResultsView, membership: Membership) -> pd.DataFrame:
    """Return a row for each ranking and set, in order of p-value; none without replicates."""
    counts, size_factors = view.results.counts.to_numpy(), view.results.size_factors.to_numpy()

    @cache
    def fit_residuals(is_contrast: bool) -> tuple[FloatArray, int]:
        design = view.design.contrast_design if is_contrast else view.design
        expression = stabilize_variance(design.sum_units(counts) / design.sum_units(size_factors))
        merged = design.merge_units()
        hat_matrix = merged.model_matrix @ np.linalg.pinv(merged.model_matrix)
        return expression - expression @ hat_matrix, merged.residual_df

    tables = []
    for ranking in list_rankings(view):
        residuals, residual_df = fit_residuals(not ranking.comparison.versus)
        has_score = ~np.isnan(ranking.scores)
        rows = ranking.comparison.rows[has_score]
        sets = membership.select_genes(rows, max_size=len(rows) - 1)
        if sets.labels.empty or not residual_df:
            continue
        scores = ranking.scores[has_score]
        result = run_rank_test(scores, residuals[rows], residual_df, sets.matrix)
        table = sets.labels.assign(
            method=ranking.comparison.method,
            condition=ranking.condition,
            versus=ranking.comparison.versus,
            set_size=sets.matrix.sum(axis=1),
            direction=np.where(result.statistics < 0, "down", "up"),
            correlation=result.correlations,
            statistic=result.statistics,
            p_value=result.p_values,
            fdr=adjust_benjamini_hochberg(result.p_values),
        )
        tables.append(table.sort_values(["p_value", "term"])[_COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS)


def describe_gene_set_tests() -> MethodsText:
    return build_methods_text(
        t"""Gene sets were also tested for a shift in the ranking of all tested genes by signed
        z-score, with a two-sided rank-sum test whose variance allows for correlation between genes
        (after {_CAMERA}). The correlation was estimated for each set from the model's residuals
        and moderated across sets."""
    )
