"""Size factors: how deeply each sample was sequenced, relative to the others."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.core.errors import InputError
from reads2de.stats.references import MULTIDE

_TRIM_RATIOS = 0.3
_TRIM_ABUNDANCES = 0.05
_TMM = Reference(
    "Robinson and Oshlack 2010",
    "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression "
    "analysis of RNA-seq data. Genome Biology 11:R25.",
)
_MEDIAN_OF_RATIOS = Reference(
    "Anders and Huber 2010",
    "Anders S, Huber W (2010). Differential expression analysis for sequence count data. "
    "Genome Biology 11:R106.",
)


def describe_normalization(name: str) -> MethodsText:
    statistic = "upper-quartile" if name == "quantile" else name
    clause = {
        "tmm": t"library size and the trimmed mean of M-values ({_TMM}).",
        "median-of-ratios": t"the median of ratios ({_MEDIAN_OF_RATIOS}).",
    }.get(name, t"each sample's {statistic} count, as in {MULTIDE}.")
    return build_methods_text(t"Counts were normalized by " + clause)


def resolve_normalization(counts: IntArray, name: str) -> str:
    """Return the normalization that `fit_size_factors` applies to `counts` when given `name`."""
    if name != "median-of-ratios" or counts.all(axis=1).any():
        return name
    logging.getLogger(__name__).warning(
        "Every gene has a count of 0 in some sample, so the median of ratios is undefined. "
        "The size factors are those of TMM instead."
    )
    return "tmm"


def fit_size_factors(counts: IntArray, name: str, sample_names: Sequence[str]) -> FloatArray:
    """Return one factor for each column of the genes x samples `counts`."""
    samples = np.ascontiguousarray(counts.T)
    if empty := _format_sample_names(samples.sum(axis=1) == 0, sample_names):
        raise InputError(
            f"No read falls in a tested gene for {empty}. "
            "Check the counts, or list the sample under exclude_samples."
        )
    estimate_depths, average = _ESTIMATORS[resolve_normalization(counts, name)]
    depths = estimate_depths(samples)
    if undefined := _format_sample_names(~(depths > 0), sample_names):
        raise InputError(
            f"The {name!r} normalization fails for {undefined}, where too many genes have a count "
            "of 0. Use the 'tmm' normalization, raise max_count_above, or exclude the sample."
        )
    return depths / average(depths)


def _format_sample_names(selected: BoolArray, sample_names: Sequence[str]) -> str:
    return ", ".join(repr(name) for name, flag in zip(sample_names, selected, strict=True) if flag)


def _compute_geometric_mean(values: FloatArray) -> float:
    return float(np.exp(np.log(values).mean()))


def _compute_median_ratios(samples: IntArray) -> FloatArray:
    """Anders and Huber 2010: the median ratio to each gene's geometric mean."""
    logs = np.log(samples[:, samples.all(axis=0)])
    logs -= logs.mean(axis=0)
    return np.exp(np.median(logs, axis=1, overwrite_input=True))


def _compute_tmm_depths(samples: IntArray) -> FloatArray:
    """Library size times the TMM factor of Robinson and Oshlack 2010."""
    totals = samples.sum(axis=1)
    reference = samples[_select_reference_sample(samples, totals)]
    return totals * np.array([_compute_tmm_factor(sample, reference) for sample in samples])


def _select_reference_sample(samples: IntArray, totals: IntArray) -> int:
    quartiles = np.array([np.quantile(sample, 0.75) for sample in samples]) / totals
    if np.median(quartiles) > 0:
        distance = np.abs(quartiles / quartiles.mean() - 1)
    else:
        distance = -np.array([np.sqrt(sample).sum() for sample in samples])
    # Ties are broken by the counts, so that the order of the samples never matters.
    tied = np.flatnonzero(distance <= distance.min() + 1e-12)
    return int(max(tied, key=lambda i: (totals[i], np.sort(samples[i]).tobytes())))


def _compute_tmm_factor(sample: IntArray, reference: IntArray) -> float:
    total, reference_total = sample.sum(), reference.sum()
    shared = (sample > 0) & (reference > 0)
    sample, reference = sample[shared], reference[shared]
    fraction, reference_fraction = sample / total, reference / reference_total
    ratios = np.log2(fraction / reference_fraction)
    if not np.any(np.abs(ratios) > 1e-6):
        return 1.0
    abundances = np.log2(fraction) + np.log2(reference_fraction)
    central = _is_central(ratios, _TRIM_RATIOS) & _is_central(abundances, _TRIM_ABUNDANCES)
    if not central.any():
        return 1.0
    variances = (1 - fraction) / sample + (1 - reference_fraction) / reference
    return float(2 ** np.average(ratios[central], weights=1 / variances[central]))


def _is_central(values: FloatArray, trim: float) -> BoolArray:
    """Whether each value survives trimming both tails. Equal values fraction their mean rank."""
    ordered = np.sort(values)
    cut = int(len(values) * trim)
    low, high = ordered[cut], ordered[-1 - cut]
    central = (values > low) & (values < high)
    for edge in (low, high):
        first, last = ordered.searchsorted(edge), ordered.searchsorted(edge, "right") - 1
        if cut <= (first + last) / 2 <= len(values) - 1 - cut:
            central |= values == edge
    return central


# name -> (each sample's depth, the average that the depths are divided by)
_ESTIMATORS: dict[str, tuple[Callable[[IntArray], FloatArray], Callable[[FloatArray], float]]] = {
    "tmm": (_compute_tmm_depths, _compute_geometric_mean),
    "median": (lambda samples: np.median(samples, axis=1), _compute_geometric_mean),
    "total": (lambda samples: samples.sum(axis=1, dtype=float), np.mean),
    "quantile": (lambda samples: np.quantile(samples, 0.75, axis=1), np.mean),
    "median-of-ratios": (_compute_median_ratios, lambda _: 1.0),
}
NORMALIZATIONS = tuple(_ESTIMATORS)
