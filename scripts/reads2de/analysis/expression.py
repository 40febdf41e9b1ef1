"""Expression matrices for use outside the tests: TPM and variance-stabilized log2 values."""

import numpy as np
import pandas as pd

from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import FloatArray
from reads2de.core.citations import MethodsText, Reference, build_methods_text

_VST = Reference(
    "Anders and Huber 2010",
    "Anders S, Huber W (2010). Differential expression analysis for sequence count data. "
    "Genome Biology 11:R106.",
)
_MIN_FIT_MEAN = 5  # below this, no transformation keeps the variance constant
_MIN_FIT_GENE_COUNT, _MAX_FIT_GENE_COUNT = 20, 5000
_CROSSOVER_GRID = np.geomspace(1, 1000, 31)
_DEFAULT_CROSSOVER = 20.0


def compute_tpm(counts: pd.DataFrame, lengths: pd.Series) -> pd.DataFrame:
    """Return transcripts per million; NaN for a gene without a positive length."""
    rates = counts.div(lengths.where(lengths > 0), axis="index")
    totals = rates.sum()
    return 1e6 * rates / totals.where(totals > 0, 1)


def stabilize_variance(normalized: FloatArray) -> FloatArray:
    """Transform normalized counts (genes x samples) to log2 values of about constant variance.

    For variance = a * mean + b * mean**2, the integral of 1 / sd is, scaled to approach log2,
    2 * log2((sqrt(x) + sqrt(x + c)) / 2). The crossover c = a / b is the mean at which
    Poisson and biological variance are equal.
    """
    return _transform_counts(normalized, _fit_crossover(normalized))


def describe_expression(results: AnalysisResults) -> MethodsText:
    """Return the sentences on log_expression.tsv and tpm.tsv, if `results` has them."""
    if results.log_expression is None:
        return MethodsText("")
    tpm = "" if results.tpm is None else "TPM values were computed from counts and gene lengths."
    return build_methods_text(
        t"""Exported log2 expression values are normalized counts after a variance-stabilizing
        transformation ({_VST}) that was fitted without the sample labels. {tpm}"""
    )


def _transform_counts(normalized: FloatArray, crossover: float) -> FloatArray:
    return 2 * np.log2((np.sqrt(normalized) + np.sqrt(normalized + crossover)) / 2)


def _fit_crossover(normalized: FloatArray) -> float:
    """Equalize the mean variance of the lowest quarter and the upper half of the genes."""
    means = normalized.mean(axis=1)
    rows = np.argsort(means, kind="stable")[np.count_nonzero(means <= _MIN_FIT_MEAN) :]
    if len(rows) < _MIN_FIT_GENE_COUNT:
        return _DEFAULT_CROSSOVER
    expressed = normalized[rows[:: len(rows) // _MAX_FIT_GENE_COUNT + 1]]
    groups = expressed[: len(expressed) // 4], expressed[len(expressed) // 2 :]

    def compute_imbalance(crossover: float) -> float:
        low, high = (_transform_counts(group, crossover).var(axis=1).mean() for group in groups)
        return abs(low - high) / (low + high or 1)

    return float(min(_CROSSOVER_GRID, key=compute_imbalance))
