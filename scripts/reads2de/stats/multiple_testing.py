"""Control of the false discovery rate."""

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.splines import build_linear_spline_basis

_WORKING_LEVEL = 0.05  # the FDR at which weights and the null proportion are estimated
_MIN_THRESHOLD = 0.003
_GENES_PER_KNOT = 1000
_SMOOTHING = 2
# Raises the FDR of the first few discoveries, where errors in the far tail of the null matter most.
_EXTRA_DISCOVERIES = 2
_WIDESPREAD_FRACTION = 0.012
_NULL_PROPORTION_MARGIN = 1.25  # shared noise that remains makes the estimate too low
_MIN_NULL_PROPORTION = 0.25


def adjust_benjamini_hochberg(p_values: FloatArray, extra_discoveries: float = 0) -> FloatArray:
    """Return for each p-value the lowest false discovery rate at which it is significant."""
    descending = np.argsort(p_values)[::-1]
    ranks = np.arange(len(p_values), 0, -1)
    scaled = p_values[descending] * len(p_values) / ranks * (1 + extra_discoveries / ranks)
    adjusted = np.empty(len(p_values))
    adjusted[descending] = np.minimum.accumulate(scaled)
    return adjusted


def adjust_p_values(
    p_values: FloatArray, abundances: FloatArray, variances: FloatArray
) -> FloatArray:
    """Return the FDRs of the default tests: weighted, and adaptive if many genes change.

    `variances` are the moderated ones, relative to the trend.
    """
    weights = _estimate_weights(p_values, abundances, variances)
    adjusted = adjust_benjamini_hochberg(p_values / weights, _EXTRA_DISCOVERIES)
    # Storey's estimate applies in full once twice `_WIDESPREAD_FRACTION` of the genes are called.
    null_proportion = 2 * (weights @ (p_values > 0.5) + weights.max()) / len(p_values)
    null_proportion *= _NULL_PROPORTION_MARGIN
    confidence = np.clip(np.mean(adjusted <= _WORKING_LEVEL) / _WIDESPREAD_FRACTION - 1, 0, 1)
    changed_proportion = confidence * (1 - np.clip(null_proportion, _MIN_NULL_PROPORTION, 1))
    # A gene with p above the FDR threshold is never called, however many others change.
    return np.clip(adjusted * (1 - changed_proportion), p_values, 1)


def combine_p_values(p_values: FloatArray) -> FloatArray:
    """Combine each column of `p_values` (tests x genes) by Simes's rule."""
    ranks = np.arange(1, len(p_values) + 1)[:, None]
    return (np.sort(p_values, axis=0) * len(p_values) / ranks).min(axis=0)


def _estimate_weights(
    p_values: FloatArray, abundances: FloatArray, variances: FloatArray
) -> FloatArray:
    """Return weights of mean 1, proportional to the excess of small p-values among similar genes.

    The excess is a penalized Poisson regression. Each gene's weight leaves out its own p-value.
    """
    basis = build_linear_spline_basis(np.log(abundances), _GENES_PER_KNOT)
    significant = p_values[adjust_benjamini_hochberg(p_values) <= _WORKING_LEVEL]
    threshold = significant.max(initial=_MIN_THRESHOLD)
    is_small = p_values <= threshold
    if basis.shape[1] == 1:
        return np.ones(len(p_values))
    differences = np.diff(np.eye(basis.shape[1] + 1)[:, :-1])
    penalty = np.diag([0.5] * basis.shape[1] + [10]) + _SMOOTHING * differences @ differences.T
    basis = np.column_stack([basis, np.log(variances / np.median(variances)).clip(-1.5, 1.5)])
    baseline, coefficients = max(is_small.mean() - threshold, threshold / 2), np.zeros(len(penalty))
    for _ in range(8):
        excess = baseline * np.exp(basis @ coefficients)
        fractions = excess / (threshold + excess)
        scores = (is_small - threshold - excess) * fractions
        covariance = np.linalg.inv((basis.T * (excess * fractions)) @ basis + penalty)
        coefficients += (covariance @ (scores @ basis - penalty @ coefficients)).clip(-1, 1)
    weights = np.exp(basis @ coefficients - np.vecdot(basis @ covariance, basis) * scores)
    return weights / weights.mean()
