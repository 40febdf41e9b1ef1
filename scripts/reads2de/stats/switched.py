"""Finding the genes that are off in some conditions and on in others."""

from reads2de.core.arrays import BoolArray
from reads2de.stats.types import Experiment

_MAX_OFF_MEAN = 10  # normalized counts
_MIN_FOLD_CHANGE = 10


def find_off_conditions(experiment: Experiment) -> BoolArray:
    """Return genes x conditions: whether the gene has almost no reads, and far more elsewhere."""
    totals = experiment.counts @ experiment.design.indicators
    depths = experiment.size_factors @ experiment.design.indicators
    means = totals / depths
    # The added read keeps a shallow library from passing for evidence that a gene is off.
    is_far_below = _MIN_FOLD_CHANGE * (totals + 1) / depths <= means.max(axis=1, keepdims=True)
    return (means <= _MAX_OFF_MEAN) & is_far_below
