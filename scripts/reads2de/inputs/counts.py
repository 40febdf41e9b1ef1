"""Read a count table or per-sample count files, and join them to the sample sheet by name."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.core.limits import TABLE_LIMITS
from reads2de.core.validation import ErrorCollector
from reads2de.inputs.copies import reject_copied_samples
from reads2de.inputs.count_body import Body, read_body
from reads2de.inputs.count_directories import is_collection, list_count_files, open_count_files
from reads2de.inputs.count_files import CountFile, read_gene_files, read_layouts
from reads2de.inputs.count_layout import Layout, infer_layout, match_layout
from reads2de.inputs.count_scale import make_scale_error, reject_coverage_file, round_counts
from reads2de.inputs.gene_rows import GeneCounts, extract_gene_counts
from reads2de.inputs.gene_tables import read_tx2gene
from reads2de.inputs.matching import NORMALIZED_UNIT, join_samples
from reads2de.inputs.orientation import (
    find_sample_column,
    list_row_labels,
    select_gene_columns,
    transpose_table,
)
from reads2de.inputs.r_data import is_r_data, read_r_frame
from reads2de.inputs.sheet import SampleSheet
from reads2de.inputs.table import (
    Table,
    format_cell,
    make_table,
    read_tables,
)
from reads2de.inputs.transcripts import (
    LENGTH_SCALING_NOTE,
    find_estimate_columns,
    find_tx2gene,
    get_gene_symbols,
    read_estimates,
    sum_transcript_rows,
    sum_transcripts,
)

logger = logging.getLogger(__name__)

_MIN_TRANSPOSED_COLUMNS = 2000


@dataclass(frozen=True)
class CountTable:
    counts: pd.DataFrame  # genes x samples, in the sheet's order
    symbols: pd.Series  # on the same index; "" where there is none
    # On the same index, whichever are known of length (bases), gc_fraction, contig and biotype.
    gene_attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()  # sentences for the methods text


def read_counts(path: Path | None, sheet: SampleSheet, tx2gene: Path | None = None) -> CountTable:
    """Read a table, a directory or tar of per-sample files, or (None) the sheet's `counts`.

    `tx2gene`, a table or an annotation, gives the genes if the counts are those of transcripts.
    """
    if path and is_r_data(path):
        return convert_count_frame(read_r_frame(path), sheet, tx2gene, str(path))
    if path is None or is_collection(path):
        with open_count_files(path, sheet, prefer_transcripts=bool(tx2gene)) as files:
            return _read_files(files, sheet, tx2gene, str(path or f"the counts of {sheet.label}"))
    layout = _select_layout(read_tables(path, TABLE_LIMITS), sheet)
    reject_coverage_file(layout)
    groups, text_columns = _select_columns(layout, sheet)
    body = read_body(layout, text_columns, [index for group in groups for index in group])
    counts = _extract_sample_counts(body, groups, layout.label, tx2gene)
    return _build_table(counts, sheet, layout.label, f"{path.name} {layout.table.worksheet}")


def convert_count_frame(
    frame: pd.DataFrame,
    sheet: SampleSheet,
    tx2gene: Path | None = None,
    label: str = "the count table",
) -> CountTable:
    """Convert a data frame whose index, or one of whose columns, holds the gene or sample IDs."""
    frame = frame.reset_index(allow_duplicates=True)
    layout = _make_frame_layout(frame, label)
    column = find_sample_column(layout, sheet, lambda i: _format_column(frame.iloc[:, i]).to_list())
    if column is not None:
        genes = frame.iloc[:, select_gene_columns(layout, column, sheet)]
        frame = genes.set_axis(frame.iloc[:, column]).T.reset_index(allow_duplicates=True)
        layout = _make_frame_layout(frame, label)
    groups, text_columns = _select_columns(layout, sheet)
    selected = frame.iloc[:, [index for group in groups for index in group]]
    values = np.empty(selected.shape)
    for index, (name, cells) in enumerate(selected.items()):
        values[:, index] = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if (invalid := np.flatnonzero(np.isnan(values[:, index]))).size:
            raise InputError(
                f"{label}, gene {quote_value(frame.iat[invalid[0], text_columns['gene']])}, column "
                f"{quote_value(name)}: {quote_value(cells.iloc[invalid[0]])} is not a count. "
                "Write 0 for no reads, or delete the row."
            )
    texts = {name: _format_column(frame.iloc[:, index]) for name, index in text_columns.items()}
    body = Body(np.arange(1, len(frame) + 1), texts, values)
    return _build_table(_extract_sample_counts(body, groups, label, tx2gene), sheet, label)


def list_count_columns(path: Path) -> list[str]:
    """List the columns of a table, or the files of a directory or tar, that could be samples."""
    if is_r_data(path):
        frame = read_r_frame(path).reset_index(allow_duplicates=True)
        layout = _make_frame_layout(frame, str(path))
    elif is_collection(path):
        return list_count_files(path)
    else:
        layout = infer_layout(read_tables(path, TABLE_LIMITS)[0])
        if len(layout.headers) > max(layout.table.row_count, _MIN_TRANSPOSED_COLUMNS):
            return list_row_labels(layout, 0)
    return [layout.headers[index] for index in layout.find_count_columns()]


def _read_files(
    files: Sequence[CountFile], sheet: SampleSheet, tx2gene: Path | None, label: str
) -> CountTable:
    layouts, samples = read_layouts(files), list(sheet.samples.index)
    if not find_estimate_columns(layouts[0]):
        return _build_table(read_gene_files(files, layouts, samples, tx2gene), sheet, label)
    mapping = find_tx2gene(layouts[0], tx2gene)
    runs = zip((file.run.sample for file in files), map(read_estimates, layouts), strict=True)
    genes = sum_transcripts(runs, mapping["gene"])
    counts = genes.counts[samples].round().astype(np.int64)
    reject_copied_samples(counts)
    symbols = get_gene_symbols(mapping, counts.index)
    return CountTable(counts, symbols, genes.lengths.to_frame("length"), (LENGTH_SCALING_NOTE,))


def _select_layout(tables: Sequence[Table], sheet: SampleSheet) -> Layout:
    """Select the worksheet that matches the most samples, preferring raw counts."""
    scored, errors = [], ErrorCollector()
    for table in tables:
        with errors.collect_errors():  # a worksheet of notes has no layout
            layout = infer_layout(table)
            column = find_sample_column(layout, sheet, partial(list_row_labels, layout))
            if column is not None and (
                len(tables) == 1 or len(select_gene_columns(layout, column, sheet)) > 10
            ):  # a workbook may hold the sample sheet too
                layout = transpose_table(layout, column, sheet)
            scored.append(match_layout(layout, sheet))
    if not scored:
        raise InputError(errors[0])
    max_matches = max(count for _, count in scored)
    best = [layout for layout, count in scored if count == max_matches]
    best = [layout for layout in best if not NORMALIZED_UNIT.search(layout.table.worksheet)] or best
    if max_matches and len(best) > 1:
        raise InputError(
            f"{best[0].label} and {quote_value(best[1].table.worksheet)} both hold the samples. "
            "Hide all but the raw counts, or save those as a separate file."
        )
    return best[0]


def _format_column(cells: pd.Series) -> pl.Series:
    texts = map(format_cell, cells.astype(object).fillna("").tolist())
    return pl.Series(texts, dtype=pl.String).str.strip_chars()


def _make_frame_layout(frame: pd.DataFrame, label: str) -> Layout:
    headers = [format_cell(name).strip() for name in frame.columns]
    head = frame.head(100 if len(headers) < _MIN_TRANSPOSED_COLUMNS else 5)
    table = make_table(label, head.to_numpy(object).tolist())
    return Layout(replace(table, row_count=len(frame) + 1), 0, headers)


def _select_columns(layout: Layout, sheet: SampleSheet) -> tuple[list[list[int]], dict[str, int]]:
    """Return the column indices of each sample, and those that describe the genes."""
    label, headers = layout.label, layout.headers
    try:
        joined = join_samples(sheet, headers, label, "column")
    except InputError:
        if not layout.has_header:
            raise InputError(
                f"{label} has no header that names {format_values(sheet.samples.index)}. Add one, "
                "or write 'column 2', 'column 3' and so on in a sheet column 'counts_column'. For "
                "a file per sample, give their directory."
            ) from None
        raise
    groups = [list(columns.values()) for columns in joined.values()]
    used = {index for group in groups for index in group}
    normalized = [headers[i] for i in sorted(used) if NORMALIZED_UNIT.search(headers[i])]
    if normalized and not any(NORMALIZED_UNIT.search(run.count_name) for run in sheet.runs):
        raise make_scale_error(label, f"its column is called {quote_value(normalized[0])}")
    unused = [headers[index] for index in layout.find_count_columns() if index not in used]
    listed = {*sheet.rows["sample"], *filter(NORMALIZED_UNIT.search, unused)}
    if unmatched := format_values((header for header in unused if header not in listed), None):
        logger.warning("%s: not in the sheet, and left out: %s.", label, unmatched)
    return groups, layout.find_gene_columns(used)


def _extract_sample_counts(
    body: Body, groups: Sequence[Sequence[int]], label: str, tx2gene: Path | None
) -> GeneCounts:
    """Sum transcripts to genes, and the consecutive columns of each group to a sample."""
    mapping = read_tx2gene(tx2gene) if tx2gene else None
    counts = extract_gene_counts(sum_transcript_rows(body, label, mapping), label)
    if len(groups) == counts.values.shape[1]:
        return counts
    starts = np.cumsum([0, *map(len, groups[:-1])])
    return replace(counts, values=np.add.reduceat(counts.values, starts, axis=1))


def _build_table(table: GeneCounts, sheet: SampleSheet, label: str, name: str = "") -> CountTable:
    samples = list(sheet.samples.index)
    counts = round_counts(table, samples, label, name)
    if empty := [samples[index] for index in np.flatnonzero(~counts.any(axis=0))]:
        raise InputError(
            f"{label} has no reads at all for {format_values(empty)}. Check the counts, or remove "
            "the sample from the sheet, or list it under exclude_samples."
        )
    genes = pd.Index(table.genes.to_list(), name="gene", dtype=str)
    annotation = pd.DataFrame({cells.name: cells.to_numpy() for cells in table.annotation}, genes)
    symbols = annotation.pop("symbol").astype(str)
    frame = pd.DataFrame(counts, genes, samples, copy=False)
    reject_copied_samples(frame)
    return CountTable(frame, symbols, annotation)
