"""The result table of both multiDE methods."""

from typing import Any

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.design import Design
from reads2de.stats.types import Experiment


def scale_pattern(pattern: FloatArray, design: Design) -> FloatArray:
    """Center a value for each condition, and scale to 1 at the control unless it is 0 there."""
    centered = pattern - np.average(pattern, weights=design.replicates)
    largest = centered[np.abs(centered).argmax()]
    return centered / (centered[0] if abs(centered[0]) > 1e-6 * abs(largest) else largest)


def build_result_columns(
    experiment: Experiment,
    p_values: FloatArray,
    fdr: FloatArray,
    dispersions: FloatArray,
    log_fold_changes: FloatArray,
    standard_errors: FloatArray,
) -> dict[str, Any]:
    """Fold changes and standard errors are natural logs, genes x (conditions - 1)."""
    columns = {
        "mean": experiment.normalized_means,
        "p_value": p_values,
        "fdr": fdr,
        "dispersion": dispersions,
    }
    for index, level in enumerate(experiment.design.levels[1:]):
        columns[f"log2fc_{level}"] = log_fold_changes[:, index] / np.log(2)
        columns[f"se_{level}"] = standard_errors[:, index] / np.log(2)
    return columns
