"""The weights of a mixture whose components are known."""

import numpy as np

from reads2de.core.arrays import FloatArray

_MAX_ITERATIONS = 100


def scale_likelihoods(log_likelihoods: FloatArray) -> FloatArray:
    """Exponentiate components x genes, with each gene's largest scaled to 1."""
    logs = log_likelihoods - log_likelihoods.max(axis=0)
    return np.exp(np.maximum(logs, -300, out=logs), out=logs)


def fit_mixture_weights(likelihoods: FloatArray, pseudocounts: FloatArray) -> FloatArray:
    """Maximize the likelihood (components x genes), with `pseudocounts` added to the components.

    The pseudocounts act as a logarithmic barrier, so this is a primal-dual interior-point
    method. It takes some 15 steps where EM takes thousands.
    """
    total = likelihoods.shape[1] + pseudocounts.sum()
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    duals = np.full(len(likelihoods), total)
    responsibilities = np.empty_like(likelihoods)
    for _ in range(_MAX_ITERATIONS):
        np.multiply(likelihoods, 1 / (weights @ likelihoods), out=responsibilities)
        barrier = np.maximum(pseudocounts, 0.2 * weights * duals)
        gradient = responsibilities.sum(axis=1) - total + barrier / weights
        step = np.linalg.solve(
            responsibilities @ responsibilities.T + np.diag(duals / weights), gradient
        )
        dual_step = (barrier - duals * (weights + step)) / weights
        weights = weights + step * _limit_step(weights, step)
        duals = duals + dual_step * _limit_step(duals, dual_step)
        if np.abs(step / weights).max() < 1e-6:
            break
    return weights / weights.sum()


def _limit_step(values: FloatArray, step: FloatArray) -> float:
    return 1 / max(1, (-step / values).max() / 0.9)
