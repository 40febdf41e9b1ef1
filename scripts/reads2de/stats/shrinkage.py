"""Adaptive shrinkage of fold changes (Stephens 2017)."""

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.mixture import fit_mixture_weights, scale_likelihoods

_GRID_RATIO = 1.6
_NULL_PSEUDOCOUNT = 10
_SPREAD_PSEUDOCOUNT = 2  # shared among the other components, so that none is ruled out


def shrink_estimates(estimates: FloatArray, standard_errors: FloatArray) -> FloatArray:
    """Return the posterior mean of each gene's effect, on the scale of `estimates`.

    The prior is a mixture of a point mass and normal distributions centered at zero, with weights
    fitted to all genes.
    """
    smallest = np.quantile(standard_errors, 0.01) / 4
    largest = max(2 * np.abs(estimates).max(), 4 * smallest)
    grid_size = int(np.log(largest / smallest) / np.log(_GRID_RATIO)) + 2
    prior_variances = np.append(0, np.geomspace(smallest, largest, grid_size) ** 2)[:, None]
    variances = prior_variances + standard_errors**2
    likelihoods = scale_likelihoods(-(estimates**2 / variances + np.log(variances)) / 2)
    pseudocounts = np.append(_NULL_PSEUDOCOUNT, np.full(grid_size, _SPREAD_PSEUDOCOUNT / grid_size))
    posterior = fit_mixture_weights(likelihoods, pseudocounts)[:, None] * likelihoods
    return estimates * (posterior * prior_variances / variances).sum(axis=0) / posterior.sum(axis=0)
