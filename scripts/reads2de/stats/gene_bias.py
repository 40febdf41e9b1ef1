"""Within-lane normalization: each sample's bias as a function of GC content and gene length."""

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.stats.splines import build_linear_spline_basis

_MIN_MEAN = 10  # of the genes that the curves are fitted to
_MIN_GENE_COUNT = 200
_GENES_PER_KNOT = 100
_HUBER_THRESHOLD = 2  # in median absolute residuals


def fit_bias_offsets(
    counts: IntArray, size_factors: FloatArray, properties: FloatArray
) -> FloatArray:
    """Return genes x samples: multipliers of the size factors, of geometric mean 1 for a gene.

    `properties` is genes x covariates. A gene with a NaN there gets factors of 1.
    """
    is_known = np.isfinite(properties).all(axis=1)
    logs = np.log((counts[is_known] + 0.5 * size_factors) / size_factors)
    is_informative = logs.mean(axis=1) >= np.log(_MIN_MEAN)
    if is_informative.sum() < _MIN_GENE_COUNT:
        raise InputError(
            f"within_lane_normalization needs {_MIN_GENE_COUNT} genes with a mean count of "
            f"{_MIN_MEAN} and a known GC content or length, and found {is_informative.sum()}. "
            "Check the IDs in gene_properties, or turn it off."
        )
    basis = np.hstack(
        [build_linear_spline_basis(x, _GENES_PER_KNOT) for x in properties[is_known].T]
    )
    predictors, ratios = basis[is_informative], logs[is_informative]
    ratios -= ratios.mean(axis=1, keepdims=True)
    coefficients = np.array([_fit_robust_regression(predictors, column) for column in ratios.T])
    # The size factors keep their meaning: the typical gene's offset is 1 in every sample.
    curves = basis @ coefficients.T
    curves -= np.median(curves[is_informative], axis=0)
    offsets = np.ones(counts.shape)
    offsets[is_known] = np.exp(curves - curves.mean(axis=1, keepdims=True))
    return offsets


def _fit_robust_regression(predictors: FloatArray, values: FloatArray) -> FloatArray:
    weights, ridge = np.ones(len(values)), np.eye(predictors.shape[1])
    for _ in range(5):
        weighted = predictors.T * weights
        coefficients = np.linalg.solve(weighted @ predictors + ridge, weighted @ values)
        errors = np.abs(values - predictors @ coefficients) + 1e-12
        weights = np.minimum(_HUBER_THRESHOLD * np.median(errors) / errors, 1)
    return coefficients.astype(float)
