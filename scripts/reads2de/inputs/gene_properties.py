"""Reading a table of the genes' GC content and length."""

import re
from pathlib import Path

import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.inputs.gene_headers import find_headers
from reads2de.inputs.gene_tables import join_ids, read_gene_table

_HEADERS = {
    "gc_fraction": re.compile(r"(gene)?(percent(age)?|pct)?(gene)?gc(content|fraction|percent)?"),
    "length": re.compile(r"(gene|exon(ic)?|transcript)?length(bp|includingutrsandcds)?"),
}


def read_gene_properties(path: Path, genes: pd.Index) -> pd.DataFrame:
    """Return `gc_fraction`, `length` or both for `genes`, with NaN where the table has none.

    The ID column is the one that matches most genes. GC content may be in any unit.
    """
    frame = read_gene_table(path)
    columns = {
        name: frame.iloc[:, matches[0]]
        for name, pattern in _HEADERS.items()
        if (matches := find_headers(frame.columns, pattern))
    }
    if not columns:
        raise InputError(
            f"{path} needs a column gc_fraction or length; its columns are "
            f"{format_values(list(frame.columns))}."
        )
    joins = (join_ids(genes, pd.Series(frame.index, ids, dtype=float)) for _, ids in frame.items())
    rows = max(joins, key=lambda join: join.count())
    if not rows.count():
        raise InputError(
            f"No column of {path} holds the study's gene IDs, such as {format_values(genes[:3])}."
        )
    properties = pd.DataFrame(
        {name: _parse_numbers(cells, path) for name, cells in columns.items()}
    )
    return properties.reindex(rows).set_axis(genes)


def _parse_numbers(cells: pd.Series, path: Path) -> pd.Series:
    """Accept decimal commas and percent signs. A comma in a length separates thousands."""
    is_length = bool(find_headers([str(cells.name)], _HEADERS["length"]))
    text = cells.mask(
        is_length & cells.str.fullmatch(r"\d{1,2}(\D\d{3})+"),
        cells.str.replace(r"\D", "", regex=True),
    )
    numbers = pd.to_numeric(text.str.rstrip("% ").str.replace(",", "."), errors="coerce")
    if len(invalid := cells[cells.ne("") & ~numbers.between(0, 1e9)]):
        raise InputError(
            f"{path}, row {invalid.index[0]}: {quote_value(str(cells.name))} is "
            f"{quote_value(invalid.iloc[0])}. Give a positive number, or leave it empty."
        )
    return numbers
