"""The table of profile clusters, and the axes on which to plot them."""

import re

import numpy as np
import pandas as pd

from reads2de.analysis.summary import ClusterPoint, ClusterSummary
from reads2de.core.arrays import FloatArray
from reads2de.stats.design import Design, is_float
from reads2de.stats.formula_model import sort_levels
from reads2de.stats.profiles import cluster_profiles

MIN_CONDITIONS = 4
_MIN_GENES = 20


def build_cluster_table(
    genes: pd.Index, normalized_counts: FloatArray, design: Design
) -> pd.DataFrame | None:
    """Cluster `genes` by their `normalized_counts` (genes x samples); None if they are too few."""
    if len(genes) < _MIN_GENES:
        return None
    # The conditions' means are adjusted for the other terms, which may be unbalanced.
    coefficients = np.log2(normalized_counts + 1) @ np.linalg.pinv(design.contrasts).T
    clusters = cluster_profiles(np.column_stack([np.zeros(len(genes)), coefficients]))
    columns = {"gene": genes, "cluster": clusters.labels + 1, "correlation": clusters.correlations}
    for level, profile in zip(design.levels, clusters.profiles.T, strict=True):
        columns[f"profile_{level}"] = profile
    table = pd.DataFrame(columns)
    return table.sort_values(["cluster", "correlation"], ascending=[True, False], ignore_index=True)


def describe_cluster_axes(design: Design) -> ClusterSummary:
    """Put the time-like factor, or else the one with the most levels, on the x axis."""
    factors = design.condition_values
    if len(set(zip(*factors.values(), strict=True))) < len(design.levels):
        factors = {"condition": design.levels}
    has_numbers = {name: all(re.search(r"\d", v) for v in factors[name]) for name in factors}
    x_name = max(factors, key=lambda name: (len(set(factors[name])), has_numbers[name]))
    labels = factors[x_name]
    is_numeric = all(map(is_float, labels))
    order = sorted(set(labels), key=float) if is_numeric else list(dict.fromkeys(labels))
    if not is_numeric and len({re.sub(r"[\d.]+", "", label) for label in labels}) == 1:
        order = sort_levels(labels)  # one unit, as in 2h and 10h
    points = {
        design.levels[index]: ClusterPoint(
            x=float(labels[index]) if is_numeric else labels[index],
            series=", ".join(factors[name][index] for name in factors if name != x_name),
        )
        for index in sorted(range(len(labels)), key=lambda index: order.index(labels[index]))
    }
    return ClusterSummary(source="any difference", x=x_name, points=points)
