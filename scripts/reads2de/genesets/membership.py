"""Gene sets as a sparse matrix over the rows of a count table."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.genesets.readers import MAX_GO_TERM_SIZE, MIN_SET_SIZE, GeneProduct, GeneSet, GeneSets

type RowLookup = Callable[[str], list[int]]


@dataclass(frozen=True)
class Membership:
    matrix: csr_array  # sets x genes, 1 for a member
    labels: pd.DataFrame  # `source`, `term` and `name` of each set
    max_sizes: FloatArray

    def select_genes(self, rows: IntArray, max_size: float = np.inf) -> Membership:
        """Restrict to the genes `rows`, in that order, and drop sets outside the size limits."""
        matrix = self.matrix[:, rows]
        matrix.sort_indices()
        sizes = matrix.sum(axis=1)
        sets = np.flatnonzero(
            (sizes >= MIN_SET_SIZE) & (sizes <= self.max_sizes.clip(max=max_size))
        )
        return Membership(matrix[sets], self.labels.iloc[sets], self.max_sizes[sets])


def build_membership(gene_sets: GeneSets, find_rows: RowLookup, gene_count: int) -> Membership:
    for _, file_sets in groupby(gene_sets.gmt_sets, lambda gene_set: gene_set.source):
        _reject_genes_as_descriptions(list(file_sets), find_rows)
    names = {*gene_set.members for gene_set in gene_sets.gmt_sets}
    rows_by_name = {name: find_rows(name) for name in names}
    rows_by_product = _match_products(gene_sets.products, find_rows)
    set_rows = [
        {*lookup[member] for member in gene_set.members}
        for sets, lookup in (
            (gene_sets.gmt_sets, rows_by_name),
            (gene_sets.go_sets, rows_by_product),
        )
        for gene_set in sets
    ]
    indices = np.fromiter(chain.from_iterable(set_rows), np.int64)
    offsets = np.cumsum([0, *map(len, set_rows)])
    labels = [
        (item.source, item.term, item.name) for item in gene_sets.gmt_sets + gene_sets.go_sets
    ]
    return Membership(
        csr_array((np.ones_like(indices), indices, offsets), shape=(len(labels), gene_count)),
        pd.DataFrame(labels, columns=["source", "term", "name"]),
        np.where(np.arange(len(labels)) < len(gene_sets.gmt_sets), np.inf, MAX_GO_TERM_SIZE),
    )


def _reject_genes_as_descriptions(file_sets: list[GeneSet], find_rows: RowLookup) -> None:
    """Refuse a GMT file without its description column, since each set would lose a gene."""
    suspects = [
        gene_set
        for gene_set in file_sets
        if find_rows(gene_set.description)
        # A set may be described by its regulator, one of its members or its size.
        and gene_set.description.casefold() not in gene_set.term.casefold()
        and gene_set.description not in {*gene_set.members, str(len(gene_set.members)), "NA", "na"}
    ]
    if len(suspects) > len(file_sets) / 3:
        raise InputError(
            f"{suspects[0].source}: the second column holds genes, such as "
            f"{suspects[0].description!r} in the set {suspects[0].term!r}. In a GMT file it is the "
            "set's description, and genes start in the third. Insert a second column of 'na'."
        )


def _match_products(products: dict[str, GeneProduct], find_rows: RowLookup) -> dict[str, list[int]]:
    """Match each product by ID or symbol, or else by a synonym that is unique to it.

    Synonyms include the systematic IDs of yeast and Arabidopsis, but also other genes' symbols.
    """
    rows = {key: find_rows(key) + find_rows(product.symbol) for key, product in products.items()}
    matched_rows = {*product_rows for product_rows in rows.values()}
    pairs = {(item.symbol, synonym) for item in products.values() for synonym in item.synonyms}
    symbol_counts = Counter(synonym for _, synonym in pairs)
    for key, product in products.items():
        if not rows[key]:
            synonyms = (name for name in product.synonyms if symbol_counts[name] == 1)
            rows[key] = [
                row for name in synonyms for row in find_rows(name) if row not in matched_rows
            ]
    return rows
