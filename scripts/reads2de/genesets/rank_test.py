"""A competitive rank-sum test of gene sets that allows for correlation between genes.

As in camera (Wu and Smyth 2012), the variance of a set's rank sum is multiplied by a variance
inflation factor (VIF) that is estimated from the residuals. Few replicates estimate it poorly, so
it is moderated across sets as Smyth (2004) moderates variances across genes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats
from scipy.sparse import csr_array

from reads2de.core.arrays import FloatArray

_GENE_PRIOR_DF = 4  # keeps genes with little residual variance from being scaled up to the others
_MAX_PRIOR_DF = 100.0
_PRIOR_DF_PER_SET = 0.5  # a prior that is fitted to few sets is itself uncertain
_SETS_PER_TREND_DEGREE = 20
_OUTLIER_P_VALUE = 0.01
_MIN_VARIANCE = 1e-6


@dataclass(frozen=True)
class RankTestResult:
    """One element per set."""

    statistics: FloatArray  # t; positive if the set's genes score higher than the others
    p_values: FloatArray  # two-sided
    correlations: FloatArray  # the mean correlation between genes that the VIF implies


def run_rank_test(
    scores: FloatArray, residuals: FloatArray, residual_df: int, members: csr_array
) -> RankTestResult:
    """Test whether the genes of each set have higher or lower `scores` than the other genes.

    `residuals` (genes x samples) are those of a linear model of log expression with `residual_df`
    of at least 1. `members` is sets x genes, and no set may contain every gene.
    """
    gene_count, sizes = len(scores), members.sum(axis=1)
    independent_variances = sizes * (gene_count - sizes) / (gene_count - 1)
    ranks = stats.rankdata(scores) - (gene_count + 1) / 2
    z_scores = members @ ranks / np.sqrt(independent_variances * (ranks.var() or 1))

    squares = (residuals**2).sum(axis=1, keepdims=True)
    scales = np.sqrt(squares + _GENE_PRIOR_DF * np.median(squares) / residual_df + _MIN_VARIANCE)
    standardized = residuals / scales
    standardized -= standardized.mean(axis=0)  # what all genes share does not change their ranks
    variance = standardized.var(axis=0).sum() or 1
    raw_vifs = ((members @ standardized) ** 2).sum(axis=1) / (independent_variances * variance)

    vifs, df = _moderate_vifs(np.maximum(raw_vifs, _MIN_VARIANCE), residual_df, np.log(sizes))
    vifs = np.maximum(vifs, 1)
    statistics = z_scores / np.sqrt(vifs)
    p_values = 2 * special.stdtr(df, -np.abs(statistics))
    return RankTestResult(statistics, p_values, np.minimum((vifs - 1) / (sizes - 1), 1))


def _moderate_vifs(
    vifs: FloatArray, df: int, log_sizes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Shrink `vifs` toward a trend in set size; return them with their degrees of freedom."""
    log_vifs = np.log(vifs) - _compute_log_variance_bias(df)
    predictors = np.vander(log_sizes, min(len(vifs) // _SETS_PER_TREND_DEGREE, 2) + 1)
    trend = predictors @ np.linalg.lstsq(predictors, log_vifs)[0]
    excess_variance = (log_vifs - trend).var() - special.polygamma(1, df / 2)

    prior_df = _MAX_PRIOR_DF
    if excess_variance > special.polygamma(1, prior_df / 2):
        prior_df = optimize.brentq(
            lambda value: special.polygamma(1, value / 2) - excess_variance, 1e-3, prior_df
        )
    priors = np.exp(trend + _compute_log_variance_bias(prior_df))
    prior_df = min(prior_df, _PRIOR_DF_PER_SET * len(vifs))
    moderated = (prior_df * priors + df * vifs) / (prior_df + df)
    # A set far above the trend, such as the ribosomal proteins, keeps its own estimate.
    is_outlier = special.fdtrc(df, prior_df, vifs / priors) < _OUTLIER_P_VALUE
    return np.where(is_outlier, vifs, moderated), np.where(is_outlier, df, df + prior_df)


def _compute_log_variance_bias(df: float) -> float:
    """Return E[log(chi-squared / df)]."""
    return float(special.digamma(df / 2) - np.log(df / 2))
