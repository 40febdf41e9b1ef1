"""Run our own methods with their default gene selection and settings."""

import numpy as np
from data_sets import CONTROL, DataSet, read_gene_properties

from reads2de.core.arrays import FloatArray
from reads2de.stats.design import make_design
from reads2de.stats.filtering import apply_max_count_filter, select_expressed_genes
from reads2de.stats.gene_bias import fit_bias_offsets
from reads2de.stats.methods import load_method
from reads2de.stats.normalization import fit_size_factors
from reads2de.stats.types import Experiment, TestOptions


def run_method(data: DataSet, name: str) -> tuple[FloatArray, FloatArray]:
    """Return each gene's FDR over all comparisons and its last log fold change; NaN if untested.

    A `name` that ends in "+gc" adds within-lane normalization.
    """
    name, _, variant = name.partition("+")
    method, design, options = load_method(name), make_design(data.columns, CONTROL), TestOptions()
    if method.gene_selection == "expressed":
        tested = select_expressed_genes(data.counts)
    else:
        tested = apply_max_count_filter(data.counts, design, 50)
    counts = data.counts[tested]
    factors = fit_size_factors(counts, "tmm", data.columns["condition"])
    offsets = None
    if variant:
        offsets = fit_bias_offsets(counts, factors, read_gene_properties(data.study)[tested])
    experiment = Experiment(counts, factors, design, offsets)
    result = method.run_test(experiment, method.estimate_dispersions(experiment, options), options)
    columns, rows = result.columns, np.flatnonzero(tested)[result.genes]
    fdr, log_fold_changes = np.full((2, len(tested)), np.nan)
    np.fmin.at(fdr, rows, columns.get("gene_fdr", columns["fdr"]))
    log_fold_changes[rows] = columns.get("log2fc", columns.get(f"log2fc_{design.levels[-1]}"))
    return fdr, log_fold_changes
