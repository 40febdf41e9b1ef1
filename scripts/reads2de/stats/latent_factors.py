"""Latent factors: unrecorded differences between samples, each of which moves many genes.

The residuals of all genes show the factors, and each gene's loadings on them. If a factor is
correlated with a contrast, the genes' scores are correlated with their loadings, and a robust
regression across genes removes that part (as in Wang et al. 2017). Variances here are relative to
the negative binomial at the trend. docs/methods.md gives the equations.
"""

from dataclasses import dataclass

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.stats.quasi_likelihood import Residuals

MIN_GENE_COUNT = 200
_INFORMATION_PER_STRATUM = 1200  # the sum of the genes' biological fractions
_MAX_STRATA = 3
_GENES_PER_FACTOR = 50
_MAX_FACTORS = 50
_SCALE_PRIOR_DF = 4
TYPICAL_SPREAD = 0.35  # assumed with one residual degree of freedom, which shows no factor
# The mixture of unchanged and changed genes: variances relative to the null, and initial weights.
_COMPONENT_VARIANCES = np.array([1.0, 6, 31, 201])[:, None]
_INITIAL_WEIGHTS = np.array([0.8, 0.1, 0.07, 0.03])[:, None]
_EM_ITERATIONS = 10


@dataclass(frozen=True)
class Stratum:
    """The factors of genes with similar abundance. Arrays have a row for each of `genes`."""

    genes: IntArray
    loadings: FloatArray  # genes x factors: posterior means
    loading_variances: FloatArray  # posterior, as fractions of the reference variance
    biological_fraction: FloatArray  # of the reference variance
    deviance_ratios: FloatArray  # the whitened residual sum of squares over the plain one
    factor_count: int  # of eigenvalues that exceed sampling noise
    spread: float  # the standard deviation of the log eigenvalues

    def compute_variance_factors(self, slopes: FloatArray, inflation: float) -> FloatArray:
        """Return the null variance of the adjusted scores over the reference variance."""
        return 1 + self.loading_variances @ slopes**2 + self.biological_fraction * (inflation - 1)


@dataclass(frozen=True)
class ScoreRegression:
    slopes: FloatArray  # on the loadings
    shift: float  # of all genes' standardized log means: an error of the size factors
    inflation: float  # of the biological part of the null variance


def fit_latent_factors(
    residuals: Residuals, abundances: FloatArray, residual_df: int, enabled: bool
) -> list[Stratum]:
    """Split the genes into strata of equal information, and estimate the factors of each."""
    fractions = residuals.biological_fraction
    count = int(np.clip(fractions.sum() // _INFORMATION_PER_STRATUM, 1, _MAX_STRATA))
    levels = abundances.astype(np.float32)  # rounding makes ties independent of the sample order
    edges = np.quantile(levels, np.arange(count) / count, weights=fractions, method="inverted_cdf")
    strata = np.digitize(levels, edges)
    members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
    return [_fit_stratum(genes, residuals.take(genes), residual_df, enabled) for genes in members]


def _fit_stratum(genes: IntArray, residuals: Residuals, residual_df: int, enabled: bool) -> Stratum:
    fraction, df = residuals.biological_fraction[:, None], residuals.df[:, None]
    enabled &= len(genes) >= MIN_GENE_COUNT
    spread = TYPICAL_SPREAD if enabled and residual_df == 1 else 0.0
    factor_count = 0
    if enabled and residuals.values.any():
        axes, eigenvalues, sizes, factor_count = _estimate_covariance(residuals, residual_df)
    if not factor_count:
        empty = np.empty((len(genes), 0))
        return Stratum(genes, empty, empty, fraction[:, 0], np.ones(len(genes)), 0, spread)

    coordinates = residuals.values @ axes
    squares = _append_remainder(coordinates**2, residuals.values)
    scales = np.ones_like(fraction)  # each gene's biological variance, by EM
    for _ in range(3):
        variances = 1 - fraction + fraction * scales * eigenvalues
        ratios = (variances - 1 + fraction) / variances
        moments = df * sizes / residual_df * (1 - ratios) + ratios * squares / variances
        scales = (_SCALE_PRIOR_DF + scales * moments.sum(axis=1)[:, None]) / (_SCALE_PRIOR_DF + df)
    biological = fraction * scales
    variances = 1 - fraction + biological * eigenvalues
    # Given all other directions, a random direction's variance is near the harmonic mean.
    reference = 1 - fraction + biological * residual_df / (sizes / eigenvalues).sum()
    # An eigenvalue that many directions share is noise; one that few share may hold a factor.
    noise = eigenvalues.min() * (1 - 1 / max(residual_df - factor_count, 2))
    specific = 1 - fraction + biological * noise  # not explained by any factor
    shrinkage = (1 - specific / variances)[:, :-1]
    logs = np.repeat(np.log(eigenvalues), sizes)
    return Stratum(
        genes,
        coordinates * shrinkage,
        shrinkage * specific / reference,
        (1 - (1 - fraction) / reference)[:, 0],
        (np.vecdot(squares, reference / variances) + 1e-9) / (squares.sum(axis=1) + 1e-9),
        factor_count,
        float(logs.std()),
    )


def _estimate_covariance(
    residuals: Residuals, residual_df: int
) -> tuple[FloatArray, FloatArray, IntArray, int]:
    """Estimate the biological covariance between samples robustly, in the manner of Tyler 1987.

    Return the leading axes (samples x factors), their eigenvalues followed by that of all other
    directions, the number of directions of each eigenvalue, and the count above sampling noise.
    """
    values, fraction = residuals.values, residuals.biological_fraction
    axis_count = min(residual_df, _MAX_FACTORS, len(values) // _GENES_PER_FACTOR)
    distances = np.vecdot(values, values)
    for _ in range(4 if residual_df <= 100 else 1):  # in many dimensions, lengths are good weights
        weights = fraction / (distances + 4 * np.median(distances) / residual_df + 1e-12)
        scaled = values * np.sqrt(weights)[:, None]
        spectrum, axes = np.linalg.eigh(scaled.T @ scaled)
        spectrum, axes = spectrum[::-1][:residual_df], axes[:, ::-1][:, :axis_count]
        spectrum = np.maximum(spectrum / spectrum.mean(), 1e-3)
        remainder = spectrum[min(axis_count, residual_df - 1) :]
        remainder[:] = remainder.mean()
        eigenvalues = np.append(spectrum[:axis_count], spectrum[-1])
        distances = _append_remainder((values @ axes) ** 2, values) @ (1 / eigenvalues)

    # Eigenvalues within the Marchenko-Pastur bulk, with a margin, are pooled.
    sizes = np.arange(residual_df, 0, -1)
    tail_means = np.cumsum(spectrum[::-1])[::-1] / sizes
    effective_count = fraction.sum() ** 2 / (fraction @ fraction)
    is_factor = spectrum > tail_means * (1 + 1.5 * np.sqrt(sizes / effective_count)) ** 2
    factor_count = int(is_factor.argmin())
    spectrum[factor_count:] = tail_means[factor_count]
    poisson = 1 - fraction @ fraction / fraction.sum()
    spectrum = np.maximum((spectrum - poisson) / (1 - poisson), 0.15 * spectrum)
    eigenvalues = np.append(spectrum[:axis_count], spectrum[-1])
    multiplicities = np.append(np.ones(axis_count, dtype=int), residual_df - axis_count)
    return axes, eigenvalues, multiplicities, factor_count


def _append_remainder(squares: FloatArray, values: FloatArray) -> FloatArray:
    remainder = np.maximum(np.vecdot(values, values) - squares.sum(axis=1), 0)
    return np.column_stack([squares, remainder])


def regress_scores(
    stratum: Stratum, scores: FloatArray, units: FloatArray, variances: FloatArray, df: FloatArray
) -> ScoreRegression:
    """Regress the `scores` of one axis on the loadings and a shift, by EM across the genes.

    Errors are a mixture of Student distributions, so that changed genes have little weight. The
    changed genes have a mean of their own, so that a one-sided change does not move the shift.
    """
    errors = np.sqrt(variances)
    predictors = np.vstack([stratum.loadings.T, 1 / units]) / errors
    scores, intercept = scores / errors, predictors[-1]
    penalty = np.diag(np.append(np.full(len(predictors), max(len(predictors) - 1.0, 1)), 1))
    weights, inflation, changed_mean = _INITIAL_WEIGHTS, 1.0, 0.0
    residuals, null_variances = scores, np.ones(len(scores))
    for _ in range(_EM_ITERATIONS):
        scales = _COMPONENT_VARIANCES * null_variances
        kernels = (residuals - changed_mean * intercept) ** 2 / scales
        kernels[0] = residuals**2 / null_variances
        kernels = 1 + kernels / df
        posterior = weights / np.sqrt(_COMPONENT_VARIANCES) * kernels ** (-(df + 1) / 2) + 1e-300
        posterior /= posterior.sum(axis=0)
        weights = posterior.mean(axis=1, keepdims=True)
        precisions = posterior * (1 + 1 / df) / (kernels * scales)

        changed = precisions[1:].sum(axis=0) * intercept
        weighted = np.vstack([predictors * precisions.sum(axis=0), changed])
        information = weighted @ predictors.T
        last_column = np.append(information[-1], information[-1, -1])
        normal_matrix = np.column_stack([information, last_column]) + penalty
        solution = np.linalg.solve(normal_matrix, weighted @ scores)
        slopes, changed_mean = solution[:-2], solution[-1]
        residuals = scores - solution[:-1] @ predictors

        # A scoring step in the log inflation.
        gradients = stratum.biological_fraction * inflation
        gradients /= stratum.compute_variance_factors(slopes, inflation)
        score = gradients @ (precisions[0] * residuals**2 - posterior[0])
        step = np.clip(1.5 * score / (gradients**2 @ posterior[0] + 10), -0.7, 0.7)
        inflation = max(inflation * float(np.exp(step)), 0.2)
        null_variances = stratum.compute_variance_factors(slopes, inflation)
    return ScoreRegression(slopes, float(solution[-2]), inflation)
