"""Detect samples whose counts are copies of each other."""

import numpy as np
import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values

_MAX_GENES = 2000
_MIN_GENES = 20
_MIN_MEAN_COUNT = 5
_MAX_RELATIVE_VARIANCE = 0.05


def reject_copied_samples(counts: pd.DataFrame) -> None:
    """Raise InputError if two columns differ far less than sampling noise allows.

    Independent libraries, even of one RNA extract, differ by at least Poisson noise, which has
    variance 1/4 after a square root. Copies fall below it, also if rescaled or slightly edited.
    """
    values = counts.to_numpy()
    means = values.mean(axis=1)
    genes = np.argsort(-means, kind="stable")[:_MAX_GENES]
    values = values[genes[means[genes] >= _MIN_MEAN_COUNT]]
    totals = np.maximum(values.sum(axis=0), 1)
    is_informative = (values >= _MIN_MEAN_COUNT).sum(axis=0) >= _MIN_GENES
    roots = np.sqrt(values / totals)
    distances = 2 - 2 * roots.T @ roots
    noise = np.minimum(values, 0.25).sum(axis=0) / totals
    is_copy = distances < _MAX_RELATIVE_VARIANCE * (noise + noise[:, None])
    is_copy &= is_informative & is_informative[:, None]
    groups = dict.fromkeys(tuple(counts.columns[row]) for row in is_copy if row.sum() > 1)
    if groups:
        raise InputError(
            *(
                f"Samples {format_values(group)} have the same counts, or multiples of them, so "
                "they are copies of one library and would be taken for replicates. Check their "
                "files or columns, or list all but one under exclude_samples."
                for group in groups
            )
        )
