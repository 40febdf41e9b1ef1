"""Over-representation of gene sets among the differentially expressed genes."""

import logging

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import Comparison, list_comparisons
from reads2de.analysis.gene_names import GeneIndex, get_display_names
from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import BoolArray
from reads2de.genesets.membership import Membership, build_membership
from reads2de.genesets.overrepresentation import compute_hypergeometric_tail
from reads2de.genesets.readers import GeneSets
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg

_MAX_P_VALUE_WITH_GENES = 0.05  # listing the genes of every set would multiply the file size

_COLUMNS = [
    *("method", "condition", "versus", "direction", "source", "term", "name"),
    *("overlap", "set_size", "changed", "tested", "fold_enrichment", "p_value", "fdr", "genes"),
]


def match_gene_sets(results: AnalysisResults, gene_sets: GeneSets) -> Membership:
    find_rows = GeneIndex(results.symbols).find_rows
    membership = build_membership(gene_sets, find_rows, len(results.counts))
    if not membership.matrix.nnz:
        logging.getLogger(__name__).warning(
            "No gene of the gene sets is in the count table, whose first gene ID is %s. "
            "Use gene sets for this organism with the same type of ID, or set `symbols`.",
            results.counts.index[0],
        )
    return membership


def compute_enrichment(results: AnalysisResults, membership: Membership) -> pd.DataFrame:
    """Return a row for each gene list and each set that overlaps it, in order of p-value."""
    names = np.array(get_display_names(results), dtype=object)
    tables = []
    for comparison in list_comparisons(results):
        ranked_rows = comparison.rows[comparison.ranking]
        ranked_sets = membership.select_genes(ranked_rows)
        gene_lists = {
            "any": comparison.is_significant,
            "up": comparison.is_up,
            "down": comparison.is_down,
        }
        for direction, in_list in gene_lists.items():
            if in_list.any() and len(ranked_sets.labels):
                table = _test_gene_list(comparison, in_list, ranked_sets, names[ranked_rows])
                tables.append(table.assign(direction=direction))
    if not tables:
        return pd.DataFrame(columns=_COLUMNS)
    return pd.concat(tables, ignore_index=True)[_COLUMNS]


def _test_gene_list(
    comparison: Comparison, in_list: BoolArray, ranked_sets: Membership, ranked_names: np.ndarray
) -> pd.DataFrame:
    """`in_list` is in the order of the comparison's table, the others in that of its ranking."""
    ranks = np.flatnonzero(in_list[comparison.ranking])
    hits = ranked_sets.matrix[:, ranks]
    overlaps, set_sizes = hits.sum(axis=1), ranked_sets.matrix.sum(axis=1)
    p_values = compute_hypergeometric_tail(overlaps, set_sizes, len(ranks), len(in_list))
    hit_names = np.split(ranked_names[ranks][hits.indices], hits.indptr[1:-1])
    table = ranked_sets.labels.assign(
        method=comparison.method,
        condition="" if comparison.is_joint else comparison.conditions[0],
        versus=comparison.versus,
        overlap=overlaps,
        set_size=set_sizes,
        changed=len(ranks),
        tested=len(in_list),
        fold_enrichment=overlaps / set_sizes * len(in_list) / len(ranks),
        p_value=p_values,
        fdr=adjust_benjamini_hochberg(p_values),
        genes=[
            ", ".join(names) if p_value < _MAX_P_VALUE_WITH_GENES else ""
            for names, p_value in zip(hit_names, p_values, strict=True)
        ],
    )
    sort_keys = ["p_value", "fold_enrichment", "term"]
    return table[overlaps > 0].sort_values(sort_keys, ascending=[True, False, True])
