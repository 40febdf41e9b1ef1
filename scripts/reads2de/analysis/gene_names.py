"""Lookup of count table rows by gene ID or symbol."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from reads2de.analysis.results import AnalysisResults
from reads2de.inputs.gene_tables import strip_version


class GeneIndex:
    """Maps complete gene IDs and symbols to row indices. `symbols` is indexed by gene ID."""

    def __init__(self, symbols: pd.Series) -> None:
        genes = symbols.index.tolist()
        entries = [*enumerate(genes), *(entry for entry in enumerate(symbols.tolist()) if entry[1])]
        entries += [
            (row, strip_version(gene.partition("|")[0]))
            for row, gene in enumerate(genes)
            if "." in gene or "|" in gene
        ]
        rows, names = zip(*entries, strict=True)
        self._rows_by_name = _group_rows(names, rows)
        self._rows_by_casefolded_name = _group_rows([*map(str.casefold, names)], rows)
        # NCBI gene IDs have up to nine digits, which distinguishes them from row numbers.
        self.has_ncbi_ids = any(len(name) > 6 for name in filter(str.isdigit, names))

    def find_case_sensitive(self, name: str) -> list[int]:
        rows = self._rows_by_name.get(name) or self._rows_by_name.get(strip_version(name), ())
        return list(rows)

    def find_case_insensitive(self, name: str) -> list[int]:
        rows = self._rows_by_casefolded_name.get(name.casefold())
        return list(rows) if rows else self.find_case_sensitive(name)

    def find_rows(self, name: str) -> list[int]:
        """Prefer a case-sensitive match: some fly genes differ only in case (dl and Dl)."""
        return self.find_case_sensitive(name) or self.find_case_insensitive(name)


def get_display_names(results: AnalysisResults) -> list[str]:
    """Return each gene's symbol, or its ID if it has none."""
    symbols = results.symbols
    return symbols.where(symbols != "", symbols.index.to_series()).tolist()


def _group_rows(names: Sequence[str], rows: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """Return the distinct rows of each name. Most names have one, and skip the loop's body."""
    groups: dict[str, tuple[int, ...]] = dict(zip(names, zip(rows, strict=True), strict=True))
    other_rows = defaultdict(set)
    for name, row in zip(names, rows, strict=True):
        if row not in groups[name]:
            other_rows[name].add(row)
    return groups | {
        name: (*sorted({*groups[name], *extra}),) for name, extra in other_rows.items()
    }
