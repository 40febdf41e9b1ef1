"""Estimating the pattern that changed genes share, and testing each gene with it.

Under the null hypothesis a gene's whitened effects have a length, which the moderated test
measures, and an independent, uniform direction. The statistic is the Bayes factor of a fitted
mixture of effects along the pattern and effects in any direction. Its null distribution follows
from those two facts alone, so a misspecified mixture costs power, not validity.
"""

from dataclasses import dataclass

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.distributions import MIN_P_VALUE, compute_chi2_quantile
from reads2de.stats.mixture import fit_mixture_weights, scale_likelihoods

_SIGNAL_VARIANCES = np.array([2.0, 6.0, 18.0, 54.0])  # in units of the null variance
_MIN_FREE_WEIGHT = 0.02
_MIN_GENE_COUNT = 20
_ANGLE_COUNT = 64


@dataclass(frozen=True)
class PatternTest:
    p_values: FloatArray
    axis: FloatArray  # the pattern, in whitened coordinates
    explained_fraction: float  # of the weighted directions' sum of squares, along `axis`
    weight: float  # the fraction of changed genes that are expected to follow the pattern


def apply_shared_pattern(p_values: FloatArray, directions: FloatArray) -> PatternTest:
    """Combine the moderated test's `p_values` with its unit `directions` (genes x k)."""
    dimensions = directions.shape[1]
    weighted = weight_directions(p_values, directions)
    eigenvalues, axes = np.linalg.eigh(weighted.T @ weighted)
    fraction = float(eigenvalues[-1] / eigenvalues.sum()) if eigenvalues.any() else 1 / dimensions
    if dimensions == 1 or len(p_values) < _MIN_GENE_COUNT:
        return PatternTest(p_values, axes[:, -1], fraction, float(dimensions == 1))
    alignments = compute_leave_one_out_alignments(directions @ axes, weighted @ axes, eigenvalues)
    squares = compute_chi2_quantile(dimensions, p_values)
    log_factors = _compute_log_bayes_factors(squares, alignments, dimensions)
    weights = _fit_component_weights(log_factors)
    p_values = _compute_null_tail(_mix_components(log_factors, weights), weights, dimensions)
    return PatternTest(p_values, axes[:, -1], fraction, float(weights[0].sum()))


def weight_directions(p_values: FloatArray, directions: FloatArray) -> FloatArray:
    """Scale each row of `directions` by its significance, capped so that no gene dominates."""
    return directions * np.sqrt((-np.log(p_values) - 2).clip(0.01, 10))[:, None]


def compute_leave_one_out_alignments(
    directions: FloatArray, weighted: FloatArray, eigenvalues: FloatArray
) -> FloatArray:
    """Return each gene's squared cosine with the pattern of all other genes.

    Arguments are in the eigenbasis. Removing one gene is a rank-one update, whose leading
    eigenvalue is the root of the secular equation between the two largest `eigenvalues`.
    """
    gaps = np.append(np.minimum(eigenvalues[:-1] - eigenvalues[-1], -1e-9), 0)[:, None]
    squares = np.ascontiguousarray(weighted.T**2)
    # The eigenvalue falls by at most the gene's squared length.
    low, high = np.zeros(len(weighted)), np.minimum(-gaps[-2] * (1 - 1e-12), squares.sum(axis=0))
    for _ in range(32):
        decrease = (low + high) / 2 + 1e-100
        is_too_small = (squares / (gaps + decrease)).sum(axis=0) > 1
        low, high = np.where(is_too_small, decrease, low), np.where(is_too_small, high, decrease)
    patterns = weighted / (gaps + decrease).T
    return np.vecdot(patterns, directions) ** 2 / (np.vecdot(patterns, patterns) + 1e-300)


def _compute_log_bayes_factors(
    squares: FloatArray, alignments: FloatArray, dimensions: int
) -> FloatArray:
    """Return (along the pattern, free) x signal variances x the arguments' broadcast shape."""
    along, squares = np.broadcast_arrays(squares * alignments, squares)
    return np.array(
        [
            [
                (values * signal / (signal + rank) - rank * np.log1p(signal / rank)) / 2
                for signal in _SIGNAL_VARIANCES
            ]
            for values, rank in ((along, 1), (squares, dimensions))
        ]
    )


def _fit_component_weights(log_factors: FloatArray) -> FloatArray:
    """Both types of effect share one distribution of sizes, so clear genes decide the type."""
    gene_count = log_factors.shape[-1]
    scaled = scale_likelihoods(
        np.vstack([np.zeros(gene_count), log_factors.reshape(-1, gene_count)])
    )
    null, changed = scaled[:1], scaled[1:].reshape(log_factors.shape)
    type_weights = np.array([0.5, 0.5])
    for _ in range(2):
        by_size = np.vstack([null, np.tensordot(type_weights, changed, axes=1)])
        size_weights = fit_mixture_weights(by_size, np.ones(len(by_size)))
        by_type = size_weights[0] * null + size_weights[1:] @ changed
        type_weights = fit_mixture_weights(by_type, np.array([0.5, 2]))
    free = max(type_weights[1], _MIN_FREE_WEIGHT)
    weights = np.outer([1 - free, free], size_weights[1:] / size_weights[1:].sum())
    # A few large changes off the pattern are too rare to be fitted, and must still be found.
    weights[1, -1] = max(weights[1, -1], _MIN_FREE_WEIGHT)
    return weights / weights.sum()


def _mix_components(log_factors: FloatArray, weights: FloatArray) -> FloatArray:
    peak = log_factors.max(axis=(0, 1))
    return peak + np.log(np.tensordot(weights, np.exp(log_factors - peak), axes=2))


def _compute_null_tail(statistics: FloatArray, weights: FloatArray, dimensions: int) -> FloatArray:
    """Average, over angles to the pattern, the probability of a length that exceeds a statistic."""
    angles = (np.arange(_ANGLE_COUNT) + 0.5) * np.pi / 2 / _ANGLE_COUNT
    density = np.sin(angles) ** (dimensions - 2)
    minus_log_p = np.append(0, np.geomspace(1e-4, -np.log(MIN_P_VALUE), 160))
    squares = compute_chi2_quantile(dimensions, np.exp(-minus_log_p))
    lowest = statistics.min()
    levels = lowest + np.append(0, np.geomspace(1e-3, statistics.max() - lowest + 1, 400))
    log_factors = _compute_log_bayes_factors(squares, np.cos(angles)[:, None] ** 2, dimensions)
    required = [
        np.interp(levels, row, minus_log_p) for row in _mix_components(log_factors, weights)
    ]
    log_tails = np.log(density @ np.exp(np.negative(required)) / density.sum())
    return np.exp(np.interp(statistics, levels, log_tails)).clip(MIN_P_VALUE, 1)
