"""Distances between samples, and detection of outliers and swapped labels."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import FloatArray, IntArray
from reads2de.stats.design import Design

_PSEUDOCOUNT = 10  # damps the sampling noise of small counts on the log scale
_MAX_GENES = 10_000

# Ratios of distances. benchmarks/report/label_checks.py measures their sensitivity and errors.
_OUTLIER_RATIO = 2.0
_LARGE_GROUP_SIZE = 10
_LARGE_GROUP_OUTLIER_RATIO = 1.5  # the within-group distance is estimated more precisely
_SWAP_RATIO = 1.5
_DISTINCT_RATIO = 2.0
_DISTINCT_MARGIN = 0.3  # log2 units; replicate cultures also form clusters, but close ones
_MIN_SPREAD = 0.05


@dataclass(frozen=True)
class Similarity:
    variable: FloatArray  # log2 expression, most variable genes x samples
    adjusted: FloatArray | None  # likewise, after subtracting subject, batch and covariate effects
    outliers: dict[int, float]  # outlier score by sample index
    swaps: dict[int, int]  # index of the nearest condition by sample index
    distinct: bool  # whether any two conditions are far enough apart to detect a swap


def compute_log_expression(results: AnalysisResults, rows: IntArray) -> FloatArray:
    normalized = results.counts.iloc[rows].to_numpy() / results.size_factors.to_numpy()
    return np.log2(normalized + _PSEUDOCOUNT)


def select_expressed_rows(results: AnalysisResults) -> IntArray:
    """Return the count table rows of the `_MAX_GENES` tested genes with the highest means."""
    tables = [*results.de.values(), results.switched]
    means = pd.concat([table[["gene", "mean"]] for table in tables]).drop_duplicates("gene")
    genes = means.astype({"mean": float}).nlargest(_MAX_GENES, "mean")["gene"]
    return np.sort(results.counts.index.get_indexer(genes))


def compare_samples(expression: FloatArray, design: Design) -> Similarity:
    """Detect outliers and swapped labels in log2 `expression` (genes x samples)."""
    condition = design.condition
    adjusted = _subtract_nuisance_effects(expression, design) if design.terms else expression
    variable_adjusted = _select_variable_genes(adjusted)
    distances = compute_sample_distances(variable_adjusted)
    swaps = _detect_swaps(distances, condition)
    relabelled = condition.copy()
    relabelled[list(swaps)] = list(swaps.values())
    relabelled = np.unique_inverse(relabelled)[1]  # a condition may now be empty
    # Adjustment removes an unusual subject's effect, but spreads a bad sample's error to the other
    # samples of its subject. An outlier must therefore score high with and without it.
    scores = np.minimum(*(_score_outliers(values, relabelled) for values in (expression, adjusted)))
    in_large_group = np.bincount(relabelled)[relabelled] >= _LARGE_GROUP_SIZE
    is_outlier = scores > np.where(in_large_group, _LARGE_GROUP_OUTLIER_RATIO, _OUTLIER_RATIO)
    groups = [group for group in _group_samples(condition) if len(group) > 1]
    return Similarity(
        variable=_select_variable_genes(expression),
        adjusted=variable_adjusted if design.terms else None,
        outliers={int(i): float(scores[i]) for i in np.argsort(-scores) if is_outlier[i]},
        swaps=swaps,
        distinct=any(_are_distinct(distances, *pair) for pair in combinations(groups, 2)),
    )


def compute_sample_distances(expression: FloatArray) -> FloatArray:
    """Return the root mean square difference between each pair of columns."""
    centred = expression - expression.mean(axis=1, keepdims=True)
    gram = centred.T @ centred / len(centred)
    squared_norms = np.diag(gram)
    return np.sqrt(np.maximum(squared_norms[:, None] + squared_norms - 2 * gram, 0))


def compute_principal_components(expression: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the scores on two components (samples x 2) and their fractions of the variance."""
    centred = expression - expression.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
    variances = np.maximum(eigenvalues[:-3:-1], 0)
    scores = eigenvectors[:, :-3:-1] * np.sqrt(variances)
    return scores * np.where(scores[0] > 0, -1, 1), variances / (eigenvalues.sum() or 1)


def _select_variable_genes(expression: FloatArray) -> FloatArray:
    gene_count = np.clip(len(expression) // 10, 50, 500)
    return expression[np.argsort(-expression.var(axis=1), kind="stable")[:gene_count]]


def _subtract_nuisance_effects(expression: FloatArray, design: Design) -> FloatArray:
    """Subtract the subject, batch and covariate effects, fitted together with the condition."""
    nuisance = np.hstack([np.eye(design.blocks.max() + 1)[design.blocks], design.adjustments])
    model = np.hstack([nuisance, design.indicators[:, 1:]])
    return expression - expression @ np.linalg.pinv(model)[: nuisance.shape[1]].T @ nuisance.T


def _compute_group_distances(distances: FloatArray, condition: IntArray) -> FloatArray:
    """Return the median distance to each condition's other samples (samples x conditions), or NaN.

    The lower median is used, so that one outlier among two replicates has no effect.
    """
    off_diagonal = pd.DataFrame(distances).mask(np.eye(len(distances), dtype=bool))
    return off_diagonal.groupby(condition).quantile(0.5, interpolation="lower").to_numpy().T


def _group_samples(condition: IntArray) -> list[IntArray]:
    return [np.flatnonzero(condition == level) for level in range(condition.max() + 1)]


def _estimate_spread(distances: FloatArray, group: IntArray) -> float:
    """Return a quantile of the distances within `group` that is robust to one outlier, or NaN."""
    if len(group) < 2:
        return np.nan
    pairwise = distances[np.ix_(group, group)][np.triu_indices(len(group), 1)]
    spread = np.quantile(pairwise, 0.4 if len(group) < 5 else 0.5, method="lower")
    return max(float(spread), _MIN_SPREAD)


def _are_distinct(distances: FloatArray, first: IntArray, second: IntArray) -> bool:
    """False if either group has fewer than two samples."""
    spread = (_estimate_spread(distances, first) + _estimate_spread(distances, second)) / 2
    threshold = _DISTINCT_RATIO * spread + _DISTINCT_MARGIN
    return not np.isnan(spread) and bool(np.median(distances[np.ix_(first, second)]) > threshold)


def _score_outliers(expression: FloatArray, condition: IntArray) -> FloatArray:
    """Divide each sample's distance to its replicates by max(group spread, median spread)."""
    distances = compute_sample_distances(expression)
    within = _compute_group_distances(distances, condition)[np.arange(len(condition)), condition]
    spreads = pd.Series([_estimate_spread(distances, group) for group in _group_samples(condition)])
    scores = within / spreads.clip(lower=spreads.dropna().median()).to_numpy()[condition]
    # With two replicates, the outlier is not identifiable.
    return np.where(np.bincount(condition)[condition] > 2, scores, 0.0)


def _detect_swaps(distances: FloatArray, condition: IntArray) -> dict[int, int]:
    """Find samples much closer to another condition that is distinct from their own."""
    to_group = _compute_group_distances(distances, condition)
    samples, nearest = np.arange(len(condition)), np.nanargmin(to_group, axis=1)
    is_candidate = to_group[samples, condition] > _SWAP_RATIO * to_group[samples, nearest]
    # A latent factor such as an unrecorded batch also produces candidates, so the remaining
    # samples alone must separate the two conditions.
    remaining = [group[~is_candidate[group]] for group in _group_samples(condition)]
    return {
        int(sample): int(nearest[sample])
        for sample in np.flatnonzero(is_candidate)
        if _are_distinct(distances, remaining[condition[sample]], remaining[nearest[sample]])
    }
