"""The null distribution of a contrast's scores, estimated across genes.

A hidden factor that is correlated with the contrast moves and widens the scores of unchanged genes.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.inflation import AxisSummary, InflationRule, choose_inflation_rule
from reads2de.stats.latent_factors import MIN_GENE_COUNT, Stratum, regress_scores
from reads2de.stats.quasi_likelihood import Effects, GeneFits
from reads2de.stats.variance_prior import VariancePosterior

_MEDIAN_SQUARE = 0.455  # of a standard normal
_TAIL_SQUARE = 10.83  # p = 0.001


class NoiseModel(Protocol):
    @property
    def fits(self) -> GeneFits: ...
    @property
    def posterior(self) -> VariancePosterior: ...
    @property
    def strata(self) -> list[Stratum]: ...
    @property
    def marginal_variances(self) -> FloatArray: ...


@dataclass(frozen=True)
class NullDistribution:
    """Arrays are genes x axes. Along `axes`, the scores of unchanged genes are independent."""

    axes: FloatArray  # k x k, orthogonal
    factor_means: FloatArray
    shifts: FloatArray  # from errors of the size factors
    variance_factors: FloatArray  # to multiply the moderated variances by
    inverse_df: float  # of the error in those factors; it makes the tails heavier
    is_widespread: bool  # along some axis, the scores' inflation is taken as change

    def take_without_loadings(self, genes: IntArray) -> NullDistribution:
        return replace(
            self,
            factor_means=np.zeros_like(self.shifts[genes]),
            shifts=self.shifts[genes],
            variance_factors=self.variance_factors[genes],
        )


@dataclass(frozen=True)
class _AxisFit:
    """The regressions of one axis, with a value for each gene."""

    factor_means: FloatArray
    shifts: FloatArray
    loading_variances: FloatArray  # 1 plus the variance from errors in the loadings
    inflations: FloatArray
    biological_fractions: FloatArray


def fit_null_distribution(effects: Effects, model: NoiseModel) -> NullDistribution:
    variances = model.posterior.variances
    squares = np.vecdot(effects.scores, effects.scores) + 1e-12
    capped = effects.scores * np.sqrt(np.minimum(squares / variances, 20) / squares)[:, None]
    axes = np.linalg.eigh(capped.T @ capped).eigenvectors.astype(float)
    means, shifts, factors = np.empty((3, *effects.scores.shape))
    rules: list[InflationRule] = []
    for axis, scores in enumerate((effects.scores @ axes).T):
        fit = _regress_axis(scores, effects.score_units, model)
        rules.append(rule := choose_inflation_rule(_summarize_axis(scores, fit, model, len(axes))))
        means[:, axis] = rule.factor_weight * fit.factor_means
        shifts[:, axis] = rule.factor_weight * fit.shifts
        factors[:, axis] = (
            rule.factor_weight * fit.loading_variances
            + (1 - rule.factor_weight) * model.marginal_variances / variances
            + fit.biological_fractions * (rule.compute_inflations(fit.inflations) - 1)
        )
    inverse_df = max(rule.inverse_df for rule in rules)
    is_widespread = any(rule.change_fraction > 0.5 for rule in rules)
    return NullDistribution(axes, means, shifts, factors, inverse_df, is_widespread)


def _regress_axis(scores: FloatArray, units: FloatArray, model: NoiseModel) -> _AxisFit:
    variances, df = model.posterior.variances, model.posterior.effective_df
    means, shifts, fractions = np.zeros((3, len(scores)))
    loading_variances, inflations = np.ones((2, len(scores)))
    for stratum in (stratum for stratum in model.strata if len(stratum.genes) >= MIN_GENE_COUNT):
        genes = stratum.genes
        fit = regress_scores(stratum, scores[genes], units[genes], variances[genes], df[genes])
        means[genes] = stratum.loadings @ fit.slopes
        shifts[genes] = fit.shift / units[genes]
        loading_variances[genes] += stratum.loading_variances @ fit.slopes**2
        inflations[genes] = fit.inflation
        fractions[genes] = stratum.biological_fraction
    return _AxisFit(means, shifts, loading_variances, inflations, fractions)


def _summarize_axis(
    scores: FloatArray, fit: _AxisFit, model: NoiseModel, axis_count: int
) -> AxisSummary:
    variances, df = model.posterior.variances, model.posterior.effective_df
    experiment = model.fits.experiment
    is_abundant: BoolArray = experiment.abundances >= np.median(experiment.abundances) * (1 - 1e-9)

    def compute_typical(values: FloatArray) -> float:
        return float(np.median(values[is_abundant]))

    widths = fit.loading_variances + fit.biological_fractions * (fit.inflations - 1)
    ratios = (scores - fit.factor_means - fit.shifts) ** 2 / (widths * variances * df)
    loading_variance = compute_typical(fit.loading_variances)
    sample_count, effect_count = experiment.design.effects.shape
    return AxisSummary(
        inflation=compute_typical(widths) / loading_variance,
        loading_variance=loading_variance,
        factor_variance=compute_typical(fit.factor_means**2 / variances) / _MEDIAN_SQUARE,
        marginal_variance=compute_typical(model.marginal_variances / variances),
        tail_fraction=float(np.mean((df - 0.5) * np.log1p(ratios) > _TAIL_SQUARE)),
        spread=sum(stratum.spread * len(stratum.genes) for stratum in model.strata) / len(scores),
        axis_count=axis_count,
        residual_df=max(model.fits.model.residual_df, 1),
        replicate_count=sample_count - effect_count - 1,
    )
