"""Piecewise linear functions of a gene covariate."""

import numpy as np

from reads2de.core.arrays import FloatArray

_MAX_KNOTS = 8


def build_linear_spline_basis(values: FloatArray, genes_per_knot: int) -> FloatArray:
    """Return genes x knots: a basis whose rows sum to 1, constant in the outer 1% of values."""
    low, high = np.quantile(values, [0.01, 0.99])
    knot_count = np.clip(len(values) // genes_per_knot, 1, _MAX_KNOTS if high > low + 1e-6 else 1)
    positions = np.interp(values, (low, high), (0, knot_count - 1))
    return np.maximum(1 - np.abs(positions - np.arange(knot_count)[:, None]), 0).T
