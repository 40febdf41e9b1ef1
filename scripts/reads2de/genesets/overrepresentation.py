"""The hypergeometric test for over-representation of gene sets in a gene list."""

import numpy as np
from scipy.special import gammaln

from reads2de.core.arrays import FloatArray, IntArray


def compute_hypergeometric_tail(
    overlaps: IntArray, set_sizes: IntArray, list_size: int, gene_count: int
) -> FloatArray:
    """Return, for each set, P(overlap >= `overlaps`) for a random list of `list_size` genes.

    One cumulative sum serves all sets of equal size, which scipy's `hypergeom.sf` would repeat.
    """
    log_factorial = gammaln(np.arange(gene_count + 1) + 1.0)

    def log_choose(n: int, k: IntArray | int) -> FloatArray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    p_values = np.empty(len(set_sizes))
    for size in np.unique(set_sizes):
        support = np.arange(min(size, list_size), max(0, size + list_size - gene_count) - 1, -1)
        log_counts = log_choose(size, support) + log_choose(gene_count - size, list_size - support)
        upper_tail = np.exp(log_counts - log_choose(gene_count, list_size)).cumsum()
        has_size = set_sizes == size
        p_values[has_size] = upper_tail[support[0] - overlaps[has_size]]
    return np.minimum(p_values, 1.0)
