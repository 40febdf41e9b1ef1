"""Empirical Bayes for quasi-likelihood variances, with a prior whose shape is estimated.

A gene's variance, relative to the negative binomial at the trend's dispersion, is its Poisson
fraction plus its biological fraction times a ratio. The ratio's center is a regression on the
gene's covariates; its distribution is a mixture of narrow inverse gammas. One inverse gamma
(Smyth 2004) has too heavy a tail for some studies and too light a tail for others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.stats.distributions import MIN_P_VALUE, compute_chi2_tail
from reads2de.stats.mixture import fit_mixture_weights, scale_likelihoods
from reads2de.stats.quasi_likelihood import GeneArrays, Residuals
from reads2de.stats.splines import build_linear_spline_basis

# The last component is wide, for genes that are more variable than any of the others allows.
_LOG_RATIOS = np.append(np.arange(-3, 4.1, 0.35), 2)
_COMPONENT_DF = np.append(np.full(len(_LOG_RATIOS) - 1, 50.0), 2)[:, None]
_PSEUDOCOUNT = 5
_REGRESSION_DF = 8
_STEP_TOLERANCE = 0.003
_GENES_PER_KNOT = 500
_UNREPLICATED_DF = 10  # cannot be estimated when changed genes make the tail
_MIN_INFORMATIVE_MEAN = 10  # below this, Poisson noise hides most of the biological variance


@dataclass(frozen=True)
class VariancePosterior(GeneArrays):
    """Genes x components: each gene's variance is a mixture of `squares` / chi-squared(`df`)."""

    probabilities: FloatArray
    squares: FloatArray
    df: FloatArray

    @cached_property
    def variances(self) -> FloatArray:
        """The inverse of each gene's expected precision."""
        return 1 / np.einsum("gc,gc->g", self.probabilities, self.df / self.squares)

    @cached_property
    def effective_df(self) -> FloatArray:
        """The degrees of freedom of the chi-squared precision with the same two moments."""
        second_moments = sum(
            probabilities * df * (df + 2) / squares**2
            for probabilities, squares, df in self._iterate_components()
        )
        return 2 / (second_moments * self.variances**2 - 1)

    def add_uncertainty(self, inverse_df: float) -> VariancePosterior:
        """Add an independent error of the variance, with 1 / `inverse_df` degrees of freedom."""
        scale = 1 / (1 + inverse_df * self.df)
        return VariancePosterior(self.probabilities, self.squares * scale, self.df * scale)

    def compute_p_values(self, statistics: FloatArray, test_df: int) -> FloatArray:
        """Return the probability that variance x chi-squared(`test_df`) exceeds `statistics`."""
        # Bartlett's transformation of F to chi-squared, for speed: each `df` is large.
        p_values = np.zeros(len(statistics))
        for probabilities, squares, df in self._iterate_components():
            transformed = (df + test_df / 2 - 1) * np.log1p(statistics / squares)
            p_values += probabilities * compute_chi2_tail(test_df, transformed)
        return p_values.clip(MIN_P_VALUE, 1)

    def _iterate_components(self) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        return zip(self.probabilities.T, self.squares.T, self.df.T, strict=True)


@dataclass(frozen=True)
class VariancePrior:
    scales: FloatArray  # components x genes
    weights: FloatArray

    def take(self, genes: IntArray) -> VariancePrior:
        return VariancePrior(self.scales[:, genes], self.weights)

    def compute_posterior(self, deviance: FloatArray, df: FloatArray) -> VariancePosterior:
        """`deviance` and `df` have a value for each column of `scales`."""
        return self._apply_weights(_compute_likelihoods(self.scales, deviance, df), deviance, df)

    def _apply_weights(
        self, likelihoods: FloatArray, deviance: FloatArray, df: FloatArray
    ) -> VariancePosterior:
        """Return the posterior, overwriting `likelihoods`."""
        likelihoods *= self.weights[:, None]
        likelihoods /= likelihoods.sum(axis=0)
        squares = _COMPONENT_DF * self.scales
        squares += deviance
        return VariancePosterior(likelihoods.T, squares.T, (_COMPONENT_DF + df).T)


def moderate_variances(
    residuals: Residuals, abundances: FloatArray
) -> tuple[VariancePrior, VariancePosterior]:
    predictors = build_linear_spline_basis(np.log(abundances), _GENES_PER_KNOT)
    if predictors.shape[1] > 1 and residuals.block_variance.any():
        # Genes that vary between subjects also vary within them.
        logs = np.log(residuals.block_variance + np.median(residuals.block_variance) + 0.01)
        predictors = np.vstack([predictors.T, logs - logs.mean()]).T
    fraction = residuals.biological_fraction
    scales = np.outer(np.exp(_LOG_RATIOS), fraction * _fit_centers(residuals, predictors))
    scales += 1 - fraction
    likelihoods = _compute_likelihoods(scales, residuals.deviance, residuals.df)
    # The deviances of low counts vary less than theory says, and would make the prior too narrow.
    informative = abundances >= min(_MIN_INFORMATIVE_MEAN, np.quantile(abundances, 0.75))
    hyperprior = 1 / (1 + _LOG_RATIOS**2) ** 2
    weights = fit_mixture_weights(
        likelihoods.compress(informative, axis=1), _PSEUDOCOUNT * hyperprior / hyperprior.sum()
    )
    prior = VariancePrior(scales, weights)
    return prior, prior._apply_weights(likelihoods, residuals.deviance, residuals.df)


def _compute_likelihoods(scales: FloatArray, deviance: FloatArray, df: FloatArray) -> FloatArray:
    """Return components x genes: the scaled F densities of `deviance`, up to a factor per gene."""
    distinct_df, components = np.unique_inverse(_COMPONENT_DF[:, 0])
    halves = distinct_df[:, None] / 2
    constants = special.gammaln(halves + df / 2) - special.gammaln(halves)
    logs = np.empty_like(scales)
    # Row by row, so that the temporary arrays stay in the processor's cache.
    for row, component in enumerate(components):
        prior_df = distinct_df[component]
        squares = prior_df * scales[row]
        logs[row] = prior_df * np.log(squares) - (prior_df + df) * np.log(squares + deviance)
        logs[row] = constants[component] + logs[row] / 2
    return scale_likelihoods(logs)


def estimate_unreplicated_variances(pooled: Residuals, abundances: FloatArray) -> VariancePosterior:
    """Take the median of genes with similar abundance, from a fit without the conditions.

    A gene's own residuals are then its change, so they do not update the prior.
    """
    # Changed genes dominate the extremes of abundance, so the knots are equally spaced in rank.
    levels = abundances.astype(np.float32)  # rounding makes ties independent of the sample order
    basis = build_linear_spline_basis(
        np.searchsorted(np.sort(levels), levels).astype(float), _GENES_PER_KNOT
    )
    df = np.maximum(pooled.df, 0.1)
    scales = pooled.deviance / df / special.fdtri(df, _UNREPLICATED_DF, 0.5)
    medians = [
        np.quantile(scales, 0.5, weights=weights * df + 1e-12, method="inverted_cdf")
        for weights in basis.T
    ]
    variances = np.exp(basis @ np.log(np.maximum(medians, 1e-9)))[:, None]
    prior_df = np.full_like(variances, min(_UNREPLICATED_DF, df.sum() + 1))
    return VariancePosterior(np.ones_like(variances), prior_df * variances, prior_df)


def _fit_centers(residuals: Residuals, predictors: FloatArray) -> FloatArray:
    """Regress by Fisher scoring under a scaled F distribution, which resists outlying genes."""
    fraction, df = residuals.biological_fraction, residuals.df
    precision = df * _REGRESSION_DF / (2 * (df + _REGRESSION_DF + 2))
    coefficients = np.zeros(predictors.shape[1])
    for _ in range(12):
        biological = fraction * np.exp(predictors @ coefficients)
        scale = 1 - fraction + biological
        ratio = residuals.deviance / (residuals.deviance + _REGRESSION_DF * scale)
        slopes = predictors.T * (biological / scale)
        gradient = slopes @ ((df + _REGRESSION_DF) * ratio - df) / 2 - coefficients
        information = (slopes * precision) @ slopes.T + np.eye(len(coefficients))
        step = np.linalg.solve(information, gradient).clip(-1, 1)
        coefficients += step
        if np.abs(step).max() < _STEP_TOLERANCE:
            break
    return np.exp(predictors @ coefficients)
