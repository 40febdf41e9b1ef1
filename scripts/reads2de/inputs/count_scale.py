"""Distinguish exact or estimated counts from normalized or log-transformed values."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import quote_value
from reads2de.inputs.count_layout import Layout
from reads2de.inputs.gene_rows import GeneCounts
from reads2de.inputs.matching import NORMALIZED_UNIT

logger = logging.getLogger(__name__)

_MAX_COUNT = 1e12
_MAX_LOG_VALUE = 32
_MAX_FPKM_TOTAL = 3e6  # the total is 1e9 divided by the mean length of the expressed transcripts
# RSEM and Salmon give an integer for each gene without multi-mapped reads: about half of them.
_MIN_INTEGER_FRACTION = 0.15
_MAX_EXAMINED_SAMPLES = 50
_MIN_SPARSE_GENES = 100


def make_scale_error(label: str, reason: str) -> InputError:
    return InputError(
        f"{label} does not hold raw counts: {reason}. The tests model read counts, which cannot "
        "be recovered from TPM, FPKM, normalized or log-transformed values. Use the table of raw "
        "or estimated counts, or start from the reads; for a GEO series, `reads2de geo` can fetch "
        "those or NCBI's own counts."
    )


def reject_coverage_file(layout: Layout) -> None:
    """recount3's gene sums start with these comments."""
    comments = [line.partition("=")[0] for _, line in layout.table.head[:2]]
    if comments == ["##annotation", "##date.generated"]:
        raise _make_coverage_error(layout.label, "it has the header of recount3's gene sums")


def round_counts(table: GeneCounts, samples: Sequence[str], label: str, name: str) -> IntArray:
    """Return the values as integers, unless they or the table's `name` show another scale."""
    values = table.values
    if values.min() < 0 or values.max() > _MAX_COUNT:
        extreme = values.argmin() if values.min() < 0 else values.argmax()
        gene, sample = divmod(int(extreme), len(samples))
        raise make_scale_error(
            label,
            f"gene {quote_value(table.genes[gene])} has {values[gene, sample]:g} in sample "
            f"{quote_value(samples[sample])}",
        )
    counts = np.rint(values, out=np.empty_like(values, np.int64), casting="unsafe")
    examined = values[:, :: -(-len(samples) // _MAX_EXAMINED_SAMPLES)]
    totals = counts.sum(axis=0)
    if not np.array_equal(counts, values):
        if reason := _detect_normalization(examined[:, examined.any(axis=0)]):
            raise make_scale_error(label, reason)
        logger.info("%s holds estimated counts, which are rounded to integers.", label)
    # Rounded values have no fractions, so only the totals and the name reveal them. Reads that
    # were subsampled to a million add up exactly.
    elif len(totals) > 1 and np.allclose(totals, 1e6, rtol=0.005) and (totals != 1e6).any():
        raise make_scale_error(label, "each sample adds up to a million, as TPM and CPM do")
    elif step := _detect_coverage(examined):
        raise _make_coverage_error(label, f"its values jump from 0 to about {step:.0f}")
    unit = None if re.search("raw", name, re.I) else NORMALIZED_UNIT.search(name)
    if unit and totals.max() < max(_MAX_FPKM_TOTAL, 1.02 * totals.min()):
        raise make_scale_error(label, f"its name says {unit[0]}, and its totals agree")
    return counts


def _detect_normalization(values: FloatArray) -> str | None:
    """Return the evidence, if any, that these fractional values are not estimated counts."""
    if not values.size:
        return None
    totals = values.sum(axis=0)
    if np.allclose(totals, 1e6, rtol=0.002):
        return "each sample adds up to a million, as TPM and CPM do"
    is_integer = (values == np.rint(values)) & (values > 0)
    integer_fraction = np.median(is_integer.sum(axis=0) / (values > 0).sum(axis=0))
    if values.max() < _MAX_LOG_VALUE and integer_fraction < 0.5:
        return f"its values are fractions no larger than {values.max():.3g}, as logarithms are"
    if integer_fraction >= _MIN_INTEGER_FRACTION:
        return None
    if np.median([_is_scaled(column) for column in values.T]) >= 0.5:
        return "its values are integers times a factor for each sample"
    if len(totals) > 1 and totals.max() < 1.02 * totals.min():
        return "its values are fractions, and all samples add up to the same total"
    if np.median(totals) < _MAX_FPKM_TOTAL or _is_underdispersed(values):
        return "nearly all its values are fractions, on the scale of FPKM or TPM"
    return None  # for example tximport's length-scaled counts


def _make_coverage_error(label: str, reason: str) -> InputError:
    return InputError(
        f"{label} holds base coverage, not read counts: {reason}. Divide each sample by its "
        "average mapped fragment length, as compute_read_counts() of the R package recount3 does."
    )


def _detect_coverage(values: FloatArray) -> float | None:
    """Return the smallest typical value, if a single read seems to add much more than 1."""
    is_zero = values == 0
    is_sparse = is_zero.any(axis=1) & ~is_zero.all(axis=1)
    if is_sparse.sum() < _MIN_SPARSE_GENES:
        return None
    # Genes that are off in one condition share a pattern of zeros; sampling gives many patterns.
    _, pattern_counts = np.unique(
        np.packbits(is_zero[is_sparse], axis=1), axis=0, return_counts=True
    )
    smallest = np.min(values[is_sparse], axis=1, where=~is_zero[is_sparse], initial=np.inf)
    is_sampled = pattern_counts.max() < 0.2 * is_sparse.sum()
    # Sampling also spares the abundant genes, unlike dropouts.
    is_sampled &= np.median(smallest) < 0.5 * np.median(values[~is_zero])
    is_coverage = is_sampled and np.mean(smallest <= 3) < 0.1 and np.median(smallest) >= 20
    return float(np.median(smallest)) if is_coverage else None


def _is_scaled(column: FloatArray) -> bool:
    """Whether the smallest values are evenly spaced, as 1, 2, 3 are after a division."""
    steps = np.diff(np.unique(column)[:30])
    if len(steps) < 10:
        return False
    step = steps.min()
    is_rounding = step < 0.02 or np.isclose(step, 0.1)
    return not is_rounding and bool(np.abs(steps / step - np.rint(steps / step)).max() < 0.15)


def _is_underdispersed(values: FloatArray) -> bool:
    """Whether small values vary between samples much less than Poisson counts would."""
    means = values.mean(axis=1)
    is_small = (means > 1) & (means < 5)
    if values.shape[1] < 4 or is_small.sum() < 100:
        return False
    return bool(np.median(values[is_small].var(axis=1, ddof=1) / means[is_small]) < 0.4)
