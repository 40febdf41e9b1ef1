"""The expected unit deviance of a negative binomial count.

Asymptotic theory gives 1. It is about 1 + dispersion / 6 for large counts, and falls to 0 with the
mean. Ignoring the first costs power; ignoring the second makes the test invalid.
"""

import functools

import numpy as np
from scipy import special

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.stats.glm import Model, compute_unit_deviances

_SPACING = 0.25
_LOG_MEANS = np.arange(-9, 5.1, _SPACING)
_LOG_DISPERSIONS = np.arange(-6, 3.1, _SPACING)


def compute_expected_deviance(log_means: FloatArray, log_dispersions: FloatArray) -> FloatArray:
    """Interpolate in a table. The arguments are natural logs, and broadcast."""
    table = _build_table()
    row, row_fraction = _locate_in_grid(log_means, _LOG_MEANS)
    column, column_fraction = _locate_in_grid(log_dispersions, _LOG_DISPERSIONS)
    corner, row_slope, column_slope, cross_slope = (
        part.take(row * len(_LOG_DISPERSIONS) + column) for part in table
    )
    return (
        corner
        + row_fraction * row_slope
        + column_fraction * (column_slope + row_fraction * cross_slope)
    )


def compute_absorbed_deviance(
    log_means: FloatArray, log_dispersions: FloatArray, leverages: FloatArray, crossing: FloatArray
) -> FloatArray:
    """Return the part of each count's expected deviance that the fitted model absorbs.

    A group's mean absorbs the deviance of the group's sum: a count with n times the mean and
    1/n of the dispersion. In other models, 1 / (leverage x crossing) stands for n.
    """
    logs = np.log(np.maximum(leverages * crossing, 1e-12))
    return leverages * compute_expected_deviance(log_means - logs, log_dispersions + logs)


def compute_crossing_factors(model: Model) -> FloatArray:
    """Return samples x 1: 1 for a one-way layout, and less where factors cross.

    The bias of a gamma deviance is proportional to the sum of the hat matrix's cubes.
    """
    identity = np.eye(len(model.blocks))
    hat = identity - model.compute_residuals(identity)
    return ((hat**3).sum(axis=0) / model.leverages**2)[:, None]


def _locate_in_grid(values: FloatArray, grid: FloatArray) -> tuple[IntArray, FloatArray]:
    position = ((values - grid[0]) / _SPACING).clip(0, len(grid) - 1)
    index = position.astype(np.intp)
    return index, position - index


@functools.cache
def _build_table() -> tuple[FloatArray, ...]:
    """Return the four coefficients of bilinear interpolation in each cell of the grid."""
    counts = np.unique(np.rint(np.geomspace(1, 1e5, 170)))
    counts = np.concatenate([[0], counts])
    means = np.exp(_LOG_MEANS)[:, None, None]
    size = np.exp(-_LOG_DISPERSIONS)[:, None]
    logs = special.gammaln(counts + size) - special.gammaln(counts + 1)
    logs = logs + counts * np.log(means / (means + size))
    probabilities = np.exp(np.maximum(logs - logs.max(axis=2, keepdims=True), -300)) * np.gradient(
        counts
    )
    deviances = compute_unit_deviances(counts + 1e-12, means, 1 / size)
    table = np.pad(
        (probabilities * deviances).sum(axis=2) / probabilities.sum(axis=2), (0, 1), mode="edge"
    )
    row_slopes, column_slopes = np.diff(table, axis=0), np.diff(table, axis=1)
    return (
        table[:-1, :-1].ravel(),
        row_slopes[:, :-1].ravel(),
        column_slopes[:-1].ravel(),
        np.diff(row_slopes).ravel(),
    )
