"""Selecting the genes that have enough reads to test."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reads2de.core.arrays import BoolArray, IntArray
from reads2de.core.citations import MethodsText
from reads2de.core.errors import InputError
from reads2de.stats.design import Design

_MIN_MEAN_COUNT = 3
_SUFFICIENT_TOTAL = 100  # so that a gene of one small group in a large study is tested


def select_expressed_genes(counts: IntArray) -> BoolArray:
    """Select the rows of `counts` (genes x samples) with enough reads, without using labels.

    A library of less than the mean depth counts as that fraction of a sample.
    """
    depths = counts.sum(axis=0)
    sample_count = np.minimum(depths / max(depths.mean(), 1), 1).sum()
    threshold = np.clip(round(_MIN_MEAN_COUNT * sample_count), 1, _SUFFICIENT_TOTAL)
    totals = counts.sum(axis=1)
    if totals.max(initial=0) < threshold:
        raise InputError(
            f"No gene is expressed: none has {threshold} reads over all samples (the largest total "
            f"is {totals.max(initial=0)}). Check that these are raw read counts."
        )
    return totals >= threshold


def apply_max_count_filter(counts: IntArray, design: Design, max_count_above: int) -> BoolArray:
    """Select the genes whose largest count is above `max_count_above` in every condition."""
    passes = (counts > max_count_above) @ design.indicators.astype(np.float32) > 0
    return passes.all(axis=1) & counts.any(axis=1)


def require_max_count_genes(passes: BoolArray, max_count_above: int, requester: str) -> None:
    if not passes.any():
        raise InputError(
            f"No gene passes the filter that {requester} requires: none has a count above "
            f"{max(max_count_above, 0)} in every condition. Lower max_count_above, or use multide "
            "or sseq with tested_genes: expressed."
        )


def describe_filter(settings: Mapping[str, Any], genes: Mapping[str, Any]) -> MethodsText:
    """Describe the selection from the `settings` and `genes` of summary.json."""
    threshold = settings["max_count_above"]
    rule = f"a count above {threshold} in every condition" if threshold >= 0 else "any count"
    if settings.get("tested_genes") != "expressed" or genes["tested"] == genes["kept"]:
        text = f"Of {genes['total']:,} genes, the {genes['kept']:,} with {rule} were tested."
        return MethodsText(text)
    return MethodsText(
        f"Of {genes['total']:,} genes, the {genes['tested']:,} with a mean of at least "
        f"{_MIN_MEAN_COUNT} reads per full-depth sample or {_SUFFICIENT_TOTAL} reads in all were "
        f"taken as expressed and tested; {genes['kept']:,} genes had {rule}."
    )
