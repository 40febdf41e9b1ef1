"""A linear mixed model of log counts, for contrasts that do not lie within subjects.

A gene's log counts have covariance diag(Poisson variance + s2) + t2 ZZ', where Z indicates the
subjects. The joint distribution of the variance s2 + t2 and the correlation t2 / (s2 + t2) is
estimated across genes, on a grid. Each gene's p-value is averaged over its posterior on that grid,
so a gene whose correlation differs from the typical one is still tested at the right level.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from reads2de.core.arrays import FloatArray
from reads2de.stats.distributions import MIN_P_VALUE, compute_chi2_tail
from reads2de.stats.glm import iterate_chunks
from reads2de.stats.inference import ModelFit, fit_model, fit_trend
from reads2de.stats.mixture import fit_mixture_weights, scale_likelihoods
from reads2de.stats.multiple_testing import adjust_p_values
from reads2de.stats.pattern import apply_shared_pattern
from reads2de.stats.types import ContrastResult, Experiment, TestOptions

_PRIOR_COUNT = 0.5
_GENES_PER_STRATUM = 1000
_MAX_STRATA = 4
_PSEUDOCOUNT = 5
# The grid: variances relative to the dispersion trend, and correlations within subjects.
_LOG_RATIOS, _CORRELATIONS = (
    axis.ravel()
    for axis in np.meshgrid(np.arange(-3, 4.6, 0.5), [0, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98])
)
_WITHIN_RATIOS = np.exp(_LOG_RATIOS) * (1 - _CORRELATIONS)
_SUBJECT_RATIOS = np.exp(_LOG_RATIOS) * _CORRELATIONS


@dataclass(frozen=True)
class MixedModelFit:
    experiment: Experiment
    trend: FloatArray  # of the dispersions, in the model without subjects
    options: TestOptions
    coefficients: FloatArray  # genes x effects, natural logs
    posterior: FloatArray  # genes x grid
    # At a grid point, the covariance of a gene's coefficients is
    # sample_scales * sample_covariance + subject_variances * subject_covariance.
    sample_scales: FloatArray  # genes x grid
    subject_variances: FloatArray  # genes x grid
    sample_covariance: FloatArray  # genes x effects x effects
    subject_covariance: FloatArray  # genes x effects x effects

    @cached_property
    def within_fit(self) -> ModelFit:
        experiment = replace(self.experiment, design=self.experiment.design.within_subjects)
        return fit_model(experiment, fit_trend(experiment, self.options.dispersion), self.options)

    @property
    def dispersions(self) -> FloatArray:
        """Each gene's variance between and within subjects together, apart from Poisson noise."""
        return np.log1p(self.trend) * (self.posterior @ np.exp(_LOG_RATIOS))

    def adjust_p_values(self, p_values: FloatArray) -> FloatArray:
        variances = (1 / self.experiment.abundances + self.dispersions) / (
            1 / self.experiment.abundances + self.trend
        )
        return adjust_p_values(p_values, self.experiment.abundances, variances)

    def test_contrast(self, matrix: FloatArray) -> ContrastResult:
        """Test `matrix @ effects == 0`, within subjects if the design allows it."""
        design = self.experiment.design
        within = design.within_subjects
        basis = np.linalg.lstsq(design.effects, within.effects)[0]  # orthonormal
        if within.residual_df and np.allclose(
            matrix @ basis @ basis.T, matrix, atol=1e-7 * np.abs(matrix).max()
        ):
            return self.within_fit.test_contrast(matrix @ basis)
        return self._test_between_subjects(matrix)

    def _test_between_subjects(self, contrast: FloatArray) -> ContrastResult:
        estimates = self.coefficients @ contrast.T
        sample_part = contrast @ self.sample_covariance @ contrast.T
        subject_part = contrast @ self.subject_covariance @ contrast.T
        # Along these axes, the estimates are independent at every grid point.
        whitening = np.linalg.inv(np.linalg.cholesky(sample_part))
        loadings, axes = np.linalg.eigh(whitening @ subject_part @ whitening.mT)
        scores = np.matvec(axes.mT @ whitening, estimates)
        statistics = sum(
            score[:, None] ** 2 / (self.sample_scales + loading[:, None] * self.subject_variances)
            for score, loading in zip(scores.T, loadings.T, strict=True)
        )
        tails = compute_chi2_tail(len(contrast), np.asarray(statistics))
        p_values = np.vecdot(self.posterior, tails).clip(MIN_P_VALUE, 1)

        precisions, df = np.empty_like(estimates), np.empty_like(estimates)
        for row in range(len(contrast)):
            grid_precisions = 1 / (
                self.sample_scales * sample_part[:, row, row, None]
                + self.subject_variances * subject_part[:, row, row, None]
            )
            precisions[:, row] = np.vecdot(self.posterior, grid_precisions)
            deviations = grid_precisions / precisions[:, row, None] - 1
            df[:, row] = 2 / np.maximum(np.vecdot(self.posterior, deviations**2), 1e-3)

        # The shared pattern is only reported: its test assumes one variance for all directions.
        scale = np.linalg.cholesky(contrast @ self._typical_covariance @ contrast.T)
        directions = np.linalg.solve(scale, estimates.T).T
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + MIN_P_VALUE
        pattern = apply_shared_pattern(p_values, directions)
        return ContrastResult(
            estimates=estimates,
            standard_errors=precisions**-0.5,
            p_values=p_values,
            plain_p_values=p_values,
            df=df.min(axis=1),
            is_outlier=np.zeros(len(p_values), dtype=bool),
            pattern=scale @ pattern.axis,
            diagnostics={
                "pattern_share": pattern.explained_fraction,
                "pattern_weight": 0,
                "wild_counts": 0,
                "subject_correlation": float((self.posterior @ _CORRELATIONS).mean()),
            },
        )

    @cached_property
    def _typical_covariance(self) -> FloatArray:
        subject_variance = np.vecdot(self.posterior, self.subject_variances)[:, None, None]
        return (self.sample_covariance + subject_variance * self.subject_covariance).mean(axis=0)


def fit_design(
    experiment: Experiment, trend: FloatArray, options: TestOptions
) -> ModelFit | MixedModelFit:
    """Fit the default model of any design. `trend` is from `fit_trend`."""
    fit = _fit_mixed_model if experiment.design.is_mixed else fit_model
    return fit(experiment, trend, options)


def _fit_mixed_model(
    experiment: Experiment, trend: FloatArray, options: TestOptions
) -> MixedModelFit:
    design = experiment.design
    assert design.random_subject is not None
    subjects = np.eye(design.random_subject.max() + 1)[design.random_subject]
    matrix = design.model_matrix
    matrix_scales = np.abs(matrix).max(axis=0)
    matrix = matrix / matrix_scales
    depths = experiment.get_size_factors(slice(None)) / experiment.size_factors.mean()
    logs = np.log(experiment.counts / depths + _PRIOR_COUNT)
    fitted_logs = logs @ np.linalg.pinv(matrix).T @ matrix.T
    poisson_variances = _compute_poisson_variances(np.exp(fitted_logs) * depths)

    within_variances = np.outer(np.log1p(trend), _WITHIN_RATIOS)
    subject_variances = np.outer(np.log1p(trend), _SUBJECT_RATIOS)
    # The restricted likelihood: residual coordinates that are independent at every grid point.
    residual_basis = linalg.null_space(matrix.T)
    loadings, axes = np.linalg.eigh(residual_basis.T @ subjects @ subjects.T @ residual_basis)
    residual_basis, loadings = residual_basis @ axes, loadings.round(6)
    log_likelihoods = np.zeros_like(within_variances)
    for loading in np.unique(loadings):
        basis = residual_basis[:, loadings == loading]
        variances = within_variances + loading * subject_variances
        variances += (poisson_variances @ (basis**2).mean(axis=1))[:, None]
        squares = ((logs @ basis) ** 2).sum(axis=1, keepdims=True)
        log_likelihoods -= (basis.shape[1] * np.log(variances) + squares / variances) / 2
    posterior = _compute_posterior(log_likelihoods, experiment.abundances)

    within_variance = np.vecdot(posterior, within_variances)[:, None]
    subject_variance = np.vecdot(posterior, subject_variances)[:, None]
    sample_variances = poisson_variances + within_variance
    effect_count = design.effects.shape[1]
    parts = []
    for rows in iterate_chunks(len(logs), matrix.size // 4):
        weights = _solve_gls(matrix, subjects, sample_variances[rows], subject_variance[rows])
        weights = (weights / matrix_scales[:, None])[:, -effect_count:]
        by_subject = weights @ subjects
        sample_covariance = (weights * sample_variances[rows, None]) @ weights.mT
        parts.append(
            (np.matvec(weights, logs[rows]), sample_covariance, by_subject @ by_subject.mT)
        )
    coefficients, sample_covariance, subject_covariance = map(
        np.concatenate, zip(*parts, strict=True)
    )
    poisson_variance = poisson_variances.mean(axis=1, keepdims=True)
    sample_scales = (poisson_variance + within_variances) / (poisson_variance + within_variance)
    return MixedModelFit(
        experiment,
        trend,
        options,
        coefficients,
        posterior,
        sample_scales,
        subject_variances,
        sample_covariance,
        subject_covariance,
    )


def _compute_poisson_variances(means: FloatArray) -> FloatArray:
    """Approximate the variance of log(Poisson count + prior count), which peaks near 0.5."""
    return np.minimum(1 / means * (1 + 0.6 / means), 0.5)


def _compute_posterior(log_likelihoods: FloatArray, abundances: FloatArray) -> FloatArray:
    """Return the posterior (genes x grid), with a prior fitted in each stratum of abundance."""
    likelihoods = scale_likelihoods(log_likelihoods.T)
    stratum_count = np.clip(len(abundances) // _GENES_PER_STRATUM, 1, _MAX_STRATA)
    strata = np.digitize(
        abundances, np.quantile(abundances, np.arange(1, stratum_count) / stratum_count)
    )
    vague_prior = 1 / (1 + _LOG_RATIOS**2) ** 2
    for stratum in np.unique(strata):
        members = strata == stratum
        prior = fit_mixture_weights(
            likelihoods[:, members], _PSEUDOCOUNT * vague_prior / vague_prior.sum()
        )
        likelihoods[:, members] *= prior[:, None]
    return np.ascontiguousarray((likelihoods / likelihoods.sum(axis=0)).T)


def _solve_gls(
    matrix: FloatArray,
    subjects: FloatArray,
    sample_variances: FloatArray,
    subject_variance: FloatArray,
) -> FloatArray:
    """Return the weights (genes x coefficients x samples) of generalized least squares."""
    weights = 1 / sample_variances
    weighted = matrix.T * weights[:, None]
    shrinkage = subject_variance / (1 + subject_variance * (weights @ subjects))
    weighted -= (weighted @ subjects * shrinkage[:, None]) @ subjects.T * weights[:, None]
    return np.linalg.solve(weighted @ matrix, weighted)
