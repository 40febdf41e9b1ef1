"""Detecting subject labels that are reused, as in mice 1 to 3 of each genotype.

Fitting each label as one subject would count an animal's samples as independent replicates.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.stats.design import Design, find_column_basis
from reads2de.stats.types import Experiment

_MIN_ABUNDANCE = 30
_MIN_GENE_COUNT = 200
_MAX_VARIANCE_RATIO = 1.5


def reject_reused_labels(experiment: Experiment, design: Design) -> None:
    """Raise InputError if a subject's samples are correlated only within the levels of a column.

    `design` is that of the conditions, with a row for each sample of `experiment`.
    """
    rows = experiment.abundances > _MIN_ABUNDANCE
    if design.subject is None or rows.sum() < _MIN_GENE_COUNT:
        return
    logs = np.log(experiment.counts[rows] / experiment.size_factors + 1)
    factors = {name: codes for name, codes in design.factors.items() if name != "subject"}
    base, blocked = replace(design, factors=factors).model_matrix, design.model_matrix
    for column, values in design.condition_values.items():
        cells = design.subject * len(values) + np.unique_inverse(values)[1][design.condition]
        split = np.hstack([blocked, np.equal.outer(cells, np.unique(cells))])
        # The sums of squares of subjects, of subjects by `column`, and of the residuals.
        bases = [*map(find_column_basis, (base, blocked, split)), np.eye(len(cells))]
        df = np.diff([basis.shape[1] for basis in bases])
        if not df.all():
            continue
        squares = np.diff([((logs @ basis) ** 2).sum(axis=1) for basis in bases], axis=0)
        subject_ratio, split_ratio = _compute_median_ratios(squares / df[:, None], df)
        if subject_ratio < _MAX_VARIANCE_RATIO < split_ratio:
            raise InputError(
                f"Samples with the same subject are correlated only if they also have the same "
                f"{column!r}, so the labels seem to be reused for different individuals. Give each "
                f"its own label in 'subject', for example by adding its {column!r} to the label."
            )


def _compute_median_ratios(mean_squares: FloatArray, df: IntArray) -> FloatArray:
    """Return the median F ratio of each row to the next, relative to its null median."""
    ratios = mean_squares[:-1] / np.maximum(mean_squares[1:], 1e-12)
    return np.median(ratios, axis=1) / special.fdtri(df[:-1], df[1:], 0.5)
