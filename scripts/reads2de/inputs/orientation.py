"""Recognize and transpose count tables that have a row for each sample."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from reads2de.core.formatting import format_values
from reads2de.inputs.count_body import read_cell_blocks
from reads2de.inputs.count_layout import Layout, is_number
from reads2de.inputs.gene_headers import MISSING_VALUES
from reads2de.inputs.headers import canonicalize_headers
from reads2de.inputs.matching import match_sheet_names
from reads2de.inputs.sheet import SampleSheet
from reads2de.inputs.table import Block, Table, split_cells

logger = logging.getLogger(__name__)

_MAX_LABEL_COLUMNS = 50
_BLOCK_CELLS = 1_000_000


def list_row_labels(layout: Layout, column: int) -> list[str]:
    rows = (line for number, line in layout.table.read_rows() if number > layout.header_row)
    return [split_cells((line + "\t" * column).split("\t", column + 1)[column])[0] for line in rows]


def find_sample_column(
    layout: Layout, sheet: SampleSheet, list_labels: Callable[[int], list[str]]
) -> int | None:
    """Return the column that holds the sample names, if the table has a row for each sample.

    `list_labels` returns all cells of the column with a given index.
    """
    # In a long table, row numbers or Entrez IDs could be mistaken for samples named 1, 2, 3.
    is_wide = len(layout.headers) >= layout.table.row_count
    first_row = next(iter(layout.first_rows), None)
    if not layout.has_header or not first_row:
        return None
    match_counts = {
        index: len(match_sheet_names(sheet, list_labels(index)))
        for index, header in enumerate(canonicalize_headers(layout.headers[:_MAX_LABEL_COLUMNS]))
        if header == "sample" or (is_wide and (index == 0 or not is_number(first_row[index])))
    }
    if not any(match_counts.values()):
        return None
    column = max(match_counts, key=match_counts.__getitem__)
    if is_wide and match_counts[column] >= len(sheet.samples):
        return column
    return column if match_counts[column] > len(match_sheet_names(sheet, layout.headers)) else None


def select_gene_columns(layout: Layout, sample_column: int, sheet: SampleSheet) -> list[int]:
    """Return the columns of a transposed table that hold genes, not sample metadata."""
    metadata = {*sheet.samples.columns, "batch", "replicate", "age"}
    metadata |= set(map(str.title, metadata))

    def is_metadata(index: int) -> bool:
        cells = (row[index] for row in layout.first_rows[:5])
        is_text = not any(is_number(cell) or cell in ("", *MISSING_VALUES) for cell in cells)
        return is_text or layout.headers[index] in metadata

    columns = [i for i, header in enumerate(layout.headers) if header and i != sample_column]
    ignored = set(filter(is_metadata, columns))
    if names := format_values(layout.headers[index] for index in sorted(ignored)):
        logger.info("%s: these columns are not read as genes: %s.", layout.label, names)
    return [index for index in columns if index not in ignored]


def transpose_table(layout: Layout, sample_column: int, sheet: SampleSheet) -> Layout:
    """Return the layout of the transposed table, whose row numbers are the file's columns."""
    cells = pl.concat([block for _, block in read_cell_blocks(layout)])
    offsets = np.arange(0, len(cells), len(layout.headers))
    columns = np.array(select_gene_columns(layout, sample_column, sheet), dtype=int)
    step = max(1, _BLOCK_CELLS // len(offsets))

    def read_blocks() -> Iterator[Block]:
        for block in np.split(columns, range(step, len(columns), step)):
            rows = cells.gather((block[:, None] + offsets).ravel()).reshape((-1, len(offsets)))
            genes = pl.Series([f" {layout.headers[index]}\t" for index in block], dtype=pl.String)
            yield (block + 1).tolist(), (genes + rows.arr.join("\t")).to_list()

    label = f"{layout.label} (transposed)"
    table = Table(label, read_blocks, layout.table.delimiter, len(columns), layout.table.worksheet)
    samples = split_cells("\t".join(cells.gather(offsets + sample_column)))
    return Layout(table, 0, ["gene", *samples])
