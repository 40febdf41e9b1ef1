"""Negative binomial dispersions by the edgeR and the DESeq2 method, on one shared likelihood.

Both maximize the Cox-Reid adjusted profile likelihood (McCarthy, Chen and Smyth 2012), which is
computed once on a grid of dispersions. They differ in how they shrink across genes.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.glm import Counts, Model, WeightedModel, fit_means, iterate_chunks
from reads2de.stats.types import Experiment

_SPACING = 0.8
_LOG_GRID = np.arange(-12.0, 3.3, _SPACING)  # dispersions from 6e-6 to 25
_PRIOR_DF = 10
_TREND_GENES = 600
_GENES_PER_KNOT = 75
_MIN_PRIOR_VARIANCE = 0.25
_MAD_TO_SD = 1.4826


def compute_profile_likelihood(
    counts: IntArray, size_factors: FloatArray, model: Model
) -> FloatArray:
    """Return genes x grid: the adjusted log likelihood, up to a constant for each gene."""
    profile = np.empty((len(counts), len(_LOG_GRID)))
    for rows in iterate_chunks(*counts.shape):
        factors = size_factors[rows] if size_factors.ndim > 1 else size_factors
        data = Counts.from_table(counts[rows], factors, np.empty(0))
        distinct, inverse = np.unique_inverse(counts[rows].T)
        means = None
        for point, dispersion in enumerate(np.exp(_LOG_GRID)):
            data = replace(data, dispersion=np.full(data.values.shape[1], dispersion))
            means = fit_means(model, data, means)
            size, weights = 1 / dispersion, data.compute_weights(means)
            cells = (special.gammaln(distinct + size) - special.gammaln(size))[inverse]
            cells += counts[rows].T * np.log(dispersion * weights)
            cells -= size * np.log1p(dispersion * means)
            adjustment = WeightedModel(model, weights).compute_log_determinant() / 2
            profile[rows, point] = cells.sum(axis=0) - adjustment
    return profile


def maximize_profile(curves: FloatArray) -> FloatArray:
    """Return the dispersion at each row's peak, from a quartic through the five nearest points."""
    best = curves.argmax(axis=1)
    center = best.clip(2, len(_LOG_GRID) - 3)
    window = np.arange(-2, 3)
    heights = np.take_along_axis(curves, center[:, None] + window, axis=1)
    quartics = np.linalg.solve(np.vander(window, increasing=True), heights.T)
    slopes = np.polynomial.polynomial.polyder(quartics)
    low, high = (best - center - 1.0).clip(-2, 2), (best - center + 1.0).clip(-2, 2)
    for _ in range(30):
        middle = (low + high) / 2
        rising = np.polynomial.polynomial.polyval(middle, slopes, tensor=False) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return np.exp(_LOG_GRID[center] + low * _SPACING)


def estimate_common_dispersion(profile: FloatArray) -> float:
    return float(maximize_profile(profile.mean(axis=0, keepdims=True))[0])


def estimate_edger_dispersions(profile: FloatArray, residual_df: int) -> FloatArray:
    """Maximize each gene's likelihood plus `_PRIOR_DF` degrees of freedom of the mean one."""
    return maximize_profile(profile + _PRIOR_DF / residual_df * profile.mean(axis=0))


def estimate_deseq2_dispersions(
    profile: FloatArray, means: FloatArray, residual_df: int
) -> FloatArray:
    """Love, Huber and Anders 2014: the posterior mode under a log-normal prior about a trend."""
    gene_estimates = maximize_profile(profile)
    trend = _fit_parametric_trend(gene_estimates, means, means)
    residuals = np.log(gene_estimates / trend)
    usable = (
        residuals[_is_overdispersed(gene_estimates)]
        if _is_overdispersed(gene_estimates).any()
        else residuals
    )
    robust_sd = _MAD_TO_SD * np.median(np.abs(usable - np.median(usable)))
    variance = max(robust_sd**2 - special.polygamma(1, residual_df / 2), _MIN_PRIOR_VARIANCE)
    shrunk = maximize_profile(profile - (_LOG_GRID - np.log(trend)[:, None]) ** 2 / (2 * variance))
    return np.where(residuals > 2 * robust_sd, gene_estimates, shrunk)


def fit_dispersion_trend(experiment: Experiment, model: Model, method: str) -> FloatArray:
    """Return the trended dispersion at each gene's abundance."""
    counts, means = experiment.counts, experiment.abundances
    selected_genes = subsample_by_mean(counts, means, _TREND_GENES)
    profile = compute_profile_likelihood(
        counts[selected_genes], experiment.get_size_factors(selected_genes), model
    )
    if method == "deseq2":
        return _fit_parametric_trend(maximize_profile(profile), means[selected_genes], means)
    bins = np.array_split(
        np.arange(len(selected_genes)), max(1, len(selected_genes) // _GENES_PER_KNOT)
    )
    knots = [np.log(means[selected_genes[members]]).mean() for members in bins]
    heights = maximize_profile(
        np.array([_sum_trimmed_profiles(profile[members]) for members in bins])
    )
    return np.exp(np.interp(np.log(means), knots, np.log(heights)))


def _sum_trimmed_profiles(profile: FloatArray) -> FloatArray:
    """Sum the likelihoods without the 5% of genes that fit worst, which may hold an outlier."""
    misfit = profile.max(axis=1) - profile[:, np.median(profile - profile[:, -1:], axis=0).argmax()]
    return profile[misfit <= np.quantile(misfit, 0.95)].sum(axis=0)


def subsample_by_mean(counts: IntArray, means: FloatArray, limit: int) -> IntArray:
    """Select at most `limit` genes, evenly spaced in the order of their means."""
    # Rounding and the counts break ties, so that the order of genes and samples never matters.
    squares = np.einsum("gj,gj->g", counts, counts)
    order = np.lexsort((counts.max(axis=1), squares, means.astype(np.float32)))
    return order[np.linspace(0, len(order) - 1, min(len(order), limit)).astype(int)]


def _is_overdispersed(dispersions: FloatArray) -> BoolArray:
    return dispersions > np.exp(_LOG_GRID[1])


def _fit_parametric_trend(
    dispersions: FloatArray, means: FloatArray, query_means: FloatArray
) -> FloatArray:
    """Fit a + b / mean by gamma regression without outliers; a constant if a or b is negative."""
    usable = _is_overdispersed(dispersions)
    constant = np.full(
        len(query_means), dispersions[usable].mean() if usable.any() else dispersions.mean()
    )
    terms = np.column_stack([np.ones(len(means)), 1 / means])
    coefficients = np.array([0.1, 1.0])
    for _ in range(50):
        fitted = terms @ coefficients
        ratios = dispersions / fitted
        inliers = usable & (ratios > 1e-4) & (ratios < 15)
        updated = np.linalg.lstsq((terms / fitted[:, None])[inliers], ratios[inliers])[0]
        if updated.min() <= 0:
            return constant
        if np.allclose(updated, coefficients, rtol=1e-6, atol=0):
            break
        coefficients = updated
    return coefficients[0] + coefficients[1] / query_means
