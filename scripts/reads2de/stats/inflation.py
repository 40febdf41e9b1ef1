"""Deciding whether scores are inflated by hidden factors or by many true changes.

No statistic separates the two with certainty. This rule counts an inflation as noise while the
residuals make it plausible as noise. Its coefficients maximize the true discoveries in real
samples with known changes, subject to the FDR; docs/methods.md states the rule.
"""

from dataclasses import dataclass
from math import log, log1p

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.latent_factors import TYPICAL_SPREAD

_TAIL_FRACTIONS = (0.003, 0.009)  # from no to clear evidence of a change
_MIN_LOG_LIMIT = 0.3
_TRANSITION = 0.2  # the half-width of the ramp from noise to change, in log variance
_MAX_SPREAD = 1.6


@dataclass(frozen=True)
class AxisSummary:
    """One axis of a contrast's scores. Variances are typical ones, relative to the moderated."""

    inflation: float  # the null variance that the regression found, over `loading_variance`
    loading_variance: float  # 1 plus the variance from errors in the genes' loadings
    factor_variance: float  # of the scores' part that the factors predict
    marginal_variance: float  # if the factors are not removed
    tail_fraction: float  # of genes with p < 0.001 even if all inflation is noise
    spread: float  # the standard deviation of the residuals' log eigenvalues
    axis_count: int
    residual_df: int
    replicate_count: int  # samples beyond the first of each condition


@dataclass(frozen=True)
class InflationRule:
    change_fraction: float  # 1 if the inflation is a widespread change, 0 if it is noise
    factor_weight: float  # the fraction of the factors' predicted part that is removed
    exponents: tuple[float, float]  # of an inflation below and above 1
    log_margin: float
    inverse_df: float  # of the error in the null variance

    def compute_inflations(self, fitted: FloatArray) -> FloatArray:
        """Return the inflations of the biological variance to test with, given the fitted ones."""
        logs = np.log(fitted)
        margined = np.where(logs < 0, *self.exponents) * logs + self.log_margin
        return np.exp(np.maximum(margined, np.minimum(logs, 0)))


def choose_inflation_rule(axis: AxisSummary) -> InflationRule:
    uncertainty = 1 - _ramp(axis.tail_fraction, *_TAIL_FRACTIONS)  # that any gene changes
    change_fraction = _estimate_change_fraction(axis, uncertainty)
    # Genes without correlation have no hidden factors.
    noise_fraction = (1 - change_fraction) * _ramp(axis.spread, 0, TYPICAL_SPREAD) ** 2
    # Factors that predict far more along the contrast than in the residuals predict the change.
    confounding = log(axis.loading_variance + axis.factor_variance)
    confounding /= max(log(axis.marginal_variance), 0.02)
    spread = min(max(axis.spread, TYPICAL_SPREAD), _MAX_SPREAD)
    # Half of an inflation is taken as small changes, unless it is very uncertain or very precise.
    exponent = (1 + _ramp(axis.residual_df, 4, 2) + _ramp(axis.residual_df, 20, 40)) / 2
    return InflationRule(
        change_fraction=change_fraction,
        factor_weight=1 - change_fraction * _ramp(confounding, 0.5, 1.1),
        exponents=(noise_fraction / 2, noise_fraction * exponent),
        log_margin=noise_fraction * _compute_log_margin(axis, uncertainty),
        inverse_df=noise_fraction * (0.013 * spread**2 + 0.023 * uncertainty),
    )


def _estimate_change_fraction(axis: AxisSummary, uncertainty: float) -> float:
    # A factor that is strong along the contrast is likely to show in the residuals too, and the
    # more so the more residuals there are. The widest of several axes is wider by chance.
    log_limit = 0.72 + 0.85 / axis.residual_df + 0.54 * log(max(axis.spread, TYPICAL_SPREAD))
    log_limit = max(log_limit, _MIN_LOG_LIMIT) + 0.2 * uncertainty
    log_limit += 0.4 * log(axis.axis_count) * (1 + _ramp(axis.residual_df, 6, 3))
    # The factors take up part of a true change, which makes the inflation too low.
    total_variance = axis.inflation * axis.loading_variance * axis.marginal_variance
    excess = log(axis.inflation) * (1 + 1.5 * log1p(axis.factor_variance / total_variance))
    return _ramp(excess - log_limit, -_TRANSITION, _TRANSITION)


def _compute_log_margin(axis: AxisSummary, uncertainty: float) -> float:
    """Return the margin that offsets the data sets in which a factor is mistaken for a change."""
    margin = 0.23 + 0.35 * log(max(axis.spread, TYPICAL_SPREAD)) + 0.7 * log(axis.loading_variance)
    margin += 0.25 * (uncertainty - _ramp(axis.residual_df, 4, 8))
    # That mistake is frequent with few samples, but matters less among many clear discoveries.
    small_sample_margin = 0.5 * _ramp(axis.residual_df, 4, 2) + 0.3 * _ramp(
        axis.replicate_count, 4, 2
    )
    small_sample_margin += 0.5 * log(axis.axis_count) * _ramp(axis.residual_df, 6, 3)
    return max(margin, 0) + small_sample_margin * _ramp(axis.tail_fraction, 0.14, 0.08)


def _ramp(value: float, start: float, end: float) -> float:
    """Return 0 at `start` and 1 at `end`, linear between them and constant outside."""
    return min(max((value - start) / (end - start), 0), 1)
