"""The default test: fit a model once, then test any contrast of its effects.

multide, sseq and the contrasts of a formula all use it. Logarithms are natural, and variances are
relative to the negative binomial at the dispersion trend.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reads2de.core.arrays import BoolArray, FloatArray
from reads2de.stats.dispersion import fit_dispersion_trend
from reads2de.stats.glm import Model
from reads2de.stats.latent_factors import Stratum, fit_latent_factors
from reads2de.stats.multiple_testing import adjust_p_values
from reads2de.stats.null_distribution import NullDistribution, fit_null_distribution
from reads2de.stats.pattern import apply_shared_pattern
from reads2de.stats.quasi_likelihood import (
    Contrast,
    Effects,
    GeneFits,
    Residuals,
    find_outlier_candidates,
    fit_genes,
)
from reads2de.stats.types import ContrastResult, Experiment, TestOptions
from reads2de.stats.variance_prior import (
    VariancePosterior,
    estimate_unreplicated_variances,
    moderate_variances,
)

_MIN_TREND = 1e-3
_MIN_DISPERSION = 1e-5
_OUTLIER_LEVEL = 0.02  # the fraction of well-behaved genes in which a count is called an outlier


@dataclass(frozen=True)
class ModelFit:
    fits: GeneFits
    residuals: Residuals
    posterior: VariancePosterior  # given the latent factors
    strata: list[Stratum]
    outlier_fits: GeneFits  # of the genes that have an outlier, without it
    outlier_posterior: VariancePosterior

    @cached_property
    def marginal_variances(self) -> FloatArray:
        """The moderated variances, including the part that latent factors explain."""
        if not self.factor_count:
            return self.posterior.variances
        return moderate_variances(self.residuals, self.fits.experiment.abundances)[1].variances

    @property
    def factor_count(self) -> int:
        return max((stratum.factor_count for stratum in self.strata), default=0)

    @property
    def dispersions(self) -> FloatArray:
        """The negative binomial dispersions that match the moderated variances."""
        excess = (self.posterior.variances - 1) / self.residuals.biological_fraction
        return np.maximum(self.fits.trend * (1 + excess), _MIN_DISPERSION)

    def adjust_p_values(self, p_values: FloatArray) -> FloatArray:
        return adjust_p_values(p_values, self.fits.experiment.abundances, self.posterior.variances)

    def test_contrast(
        self, matrix: FloatArray, make_contrast: Callable[[Model, FloatArray], Contrast] = Contrast
    ) -> ContrastResult:
        """Test `matrix @ effects == 0`. `matrix` is k x the design's effects, of full row rank."""
        experiment = self.fits.experiment
        functionals = np.linalg.pinv(experiment.design.contrasts).T @ matrix.T
        contrast = make_contrast(self.fits.model, functionals)
        effects = contrast.compute_effects(self.fits, self.posterior.variances)
        null = fit_null_distribution(effects, self)
        result = _evaluate_effects(effects, null, self.posterior, contrast.scale)

        # A gene with an outlier gets the less significant of its results with and without it.
        genes = self.outlier_fits.genes
        is_outlier: BoolArray = np.zeros(len(effects.scores), dtype=bool)
        if len(genes):
            refitted = _evaluate_effects(
                contrast.compute_effects(self.outlier_fits, self.outlier_posterior.variances),
                null.take_without_loadings(genes),
                self.outlier_posterior,
                contrast.scale,
            )
            is_weaker = refitted[0] > result[0][genes]
            is_outlier[genes[is_weaker]] = True
            for values, replacements in zip(result, refitted, strict=True):
                values[is_outlier] = replacements[is_weaker]

        p_values, directions, estimates, standard_errors = result
        pattern = apply_shared_pattern(p_values, directions)
        shifts = np.median(null.shifts * effects.score_units[:, None], axis=0) @ null.axes.T
        return ContrastResult(
            estimates=estimates,
            standard_errors=standard_errors,
            p_values=pattern.p_values,
            plain_p_values=p_values,
            df=self.posterior.effective_df,
            is_outlier=is_outlier,
            pattern=pattern.axis @ contrast.scale,
            diagnostics={
                "pattern_share": pattern.explained_fraction,
                "pattern_weight": pattern.weight,
                "latent_factors": self.factor_count if null.factor_means.any() else 0,
                "shared_noise": float(np.median(null.variance_factors, axis=0).max()),
                "widespread": null.is_widespread,
                "normalization_shift": float(np.abs(shifts @ contrast.scale).max() / np.log(2)),
                "wild_counts": int(is_outlier.sum()),
            },
        )


def fit_trend(experiment: Experiment, method: str) -> FloatArray:
    """Return each gene's trended dispersion. Without replicates, the effects count as noise."""
    trend = fit_dispersion_trend(experiment, _build_noise_model(experiment), method)
    return np.maximum(trend, _MIN_TREND)


def fit_model(experiment: Experiment, trend: FloatArray, options: TestOptions) -> ModelFit:
    model, abundances = Model.from_design(experiment.design), experiment.abundances
    genes = np.arange(len(trend))
    fits, residuals = fit_genes(experiment, model, trend, genes)
    if not model.residual_df:
        residuals = fit_genes(experiment, _build_noise_model(experiment), trend, genes)[1]
        posterior = estimate_unreplicated_variances(residuals, abundances)
        none = np.zeros(len(genes), dtype=bool)
        return ModelFit(fits, residuals, posterior, [], fits.take(none), posterior.take(none))

    # Control genes are given for changes that move most genes, which both steps would remove.
    strata = []
    if not options.control_genes:
        strata = fit_latent_factors(
            residuals, abundances, model.residual_df, options.latent_factors
        )
    ratios = np.ones(len(genes))
    for stratum in strata:
        ratios[stratum.genes] = stratum.deviance_ratios
    whitened = replace(residuals, deviance=residuals.deviance * ratios)
    prior, posterior = moderate_variances(whitened, abundances)

    candidates, samples = find_outlier_candidates(fits, residuals)
    refits, remainder = fit_genes(experiment, model, trend, candidates, samples)
    deviance = remainder.deviance * ratios[candidates]
    refit_posterior = prior.take(candidates).compute_posterior(deviance, remainder.df)
    p_values = refit_posterior.compute_p_values(
        np.maximum(whitened.deviance[candidates] - deviance, 0), 1
    )
    has_outlier = p_values < _OUTLIER_LEVEL / len(model.blocks)
    return ModelFit(
        fits,
        replace(residuals, values=np.empty((len(genes), 0))),  # frees the largest array
        posterior,
        strata,
        refits.take(has_outlier),
        refit_posterior.take(has_outlier),
    )


def _build_noise_model(experiment: Experiment) -> Model:
    design = experiment.design
    return (
        Model.from_design(design)
        if design.residual_df
        else Model(design.blocks, design.adjustments)
    )


def _evaluate_effects(
    effects: Effects, null: NullDistribution, posterior: VariancePosterior, scale: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return p-values, unit directions, estimates and standard errors, net of the null's mean."""
    means = (null.factor_means + null.shifts) @ null.axes.T
    scores = ((effects.scores - means) @ null.axes / np.sqrt(null.variance_factors)) @ null.axes.T
    squares = np.vecdot(scores, scores)
    fractions = (null.axes.T @ scale) ** 2 / (scale**2).sum(axis=0)  # axes x contrast rows
    variances = posterior.variances[:, None] * (null.variance_factors @ fractions)
    return (
        posterior.add_uncertainty(null.inverse_df).compute_p_values(squares, len(scale)),
        scores / np.sqrt(squares + 1e-300)[:, None],
        effects.estimates - means * effects.score_units[:, None] @ scale,
        np.sqrt(effects.unscaled_variances * variances),
    )
