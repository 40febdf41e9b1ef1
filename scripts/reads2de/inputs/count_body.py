"""Parse the text and numeric columns below a count table's header, block by block."""

import logging
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.compression import count_byte, open_input
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.core.tsv import unescape_formula
from reads2de.inputs.count_layout import Layout
from reads2de.inputs.table import WHITESPACE, Row, is_comment, split_cells

logger = logging.getLogger(__name__)

_BLOCK_CELLS = 1_000_000
_GROUP_SEPARATORS = "[ \xa0\u2009\u202f'\u2019]"
_AMBIGUOUS_NUMBER = r"^[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is either 1234 or 1.234


@dataclass(frozen=True)
class Body:
    row_numbers: IntArray
    texts: dict[str, pl.Series]
    values: FloatArray  # rows x numeric columns

    def __post_init__(self) -> None:
        if (aliases := self.texts.pop("aliases", None)) is not None:
            self.texts.setdefault("symbol", aliases.str.replace(r"\|.*", ""))


def read_body(
    layout: Layout, text_columns: Mapping[str, int], value_columns: Sequence[int]
) -> Body:
    """Read the columns with these indices. Every cell of `value_columns` must be a number."""
    if body := _read_regular_body(layout, text_columns, value_columns):
        return body
    decimal_mark = None
    row_numbers = [np.empty(0, dtype=np.int64)]
    texts = {name: pl.Series(dtype=pl.String) for name in text_columns}
    values = [np.empty((0, len(value_columns)))]
    for numbers, cells in read_cell_blocks(layout):
        offsets = np.arange(len(numbers)) * len(layout.headers)
        for name, column in text_columns.items():
            texts[name].append(_clean_labels(cells.gather(offsets + column)))
        selected = cells.gather((offsets[:, None] + np.array(value_columns, dtype=int)).ravel())
        parsed = selected.cast(pl.Int64, strict=False)
        if parsed.has_nulls():
            selected = selected.str.strip_chars(WHITESPACE)
            decimal_mark = decimal_mark or _detect_decimal_mark(selected, layout)
            parsed = _parse_numbers(selected, decimal_mark or ".")
        block = parsed.cast(pl.Float64).to_numpy()
        if (invalid := np.flatnonzero(~np.isfinite(block))).size:
            row, column = divmod(int(invalid[0]), len(value_columns))
            cell, header = selected[int(invalid[0])], layout.headers[value_columns[column]]
            raise InputError(
                f"{layout.label}, row {numbers[row]}, column {quote_value(header)}: "
                f"{quote_value(cell) if cell else 'an empty cell'} is not a count. Every gene "
                "needs a number in every sample: write 0 for no reads, or delete the row."
            )
        values.append(block.reshape(len(numbers), len(value_columns)))
        row_numbers.append(numbers)
    return Body(np.concatenate(row_numbers), texts, np.concatenate(values))


def _read_regular_body(
    layout: Layout, text_columns: Mapping[str, int], value_columns: Sequence[int]
) -> Body | None:
    """Parse a text file as programs write it in one pass; return None for any irregularity."""
    table, width, delimiter = layout.table, len(layout.headers), layout.table.delimiter
    if table.path is None or delimiter is None or delimiter == " " or not value_columns:
        return None
    with open_input(table.path, table.label) as stream:
        preamble = b"".join(stream.readline() for _ in range(layout.header_row))
        content = stream.read()
    if b'"' in content or b"\r" in preamble.replace(b"\r\n", b""):
        return None
    # The decimal point needs evidence, because 1.200 could be 1200.
    numbers = (row[index] for row in layout.first_rows for index in value_columns[:20])
    has_decimals = any("." in cell and not re.match(_AMBIGUOUS_NUMBER, cell) for cell in numbers)
    schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(width)), pl.String())
    schema |= dict.fromkeys(map(str, value_columns), pl.Float64() if has_decimals else pl.Int64())
    options: dict[str, Any] = {"has_header": False, "quote_char": None, "schema": schema}
    names = map(str, {*text_columns.values(), *value_columns})
    try:
        frame = pl.scan_csv(content, separator=delimiter, **options).select(names).collect()
    except pl.exceptions.PolarsError:
        return None
    values = np.array([frame[str(index)].to_numpy() for index in value_columns], float).T
    # polars does not count a row's cells beyond the last selected column.
    is_ragged = count_byte(content, delimiter.encode()) != len(frame) * (width - 1)
    has_comments = b"#" in content and (content.startswith(b"#") or b"\n#" in content)
    if is_ragged or has_comments or not np.isfinite(values).all():
        return None
    texts = {name: frame[str(index)] for name, index in text_columns.items()}
    is_clean = content.isascii() and b" " not in content and b"'" not in content
    if not is_clean or any(cells.has_nulls() for cells in texts.values()):
        texts = {name: _clean_labels(cells.fill_null("")) for name, cells in texts.items()}
    return Body(layout.header_row + 1 + np.arange(len(frame)), texts, values)


def _clean_labels(cells: pl.Series) -> pl.Series:
    texts = cells.str.strip_chars(WHITESPACE)
    return pl.Series(map(unescape_formula, texts)) if texts.str.starts_with("'").any() else texts


def read_cell_blocks(layout: Layout) -> Iterator[tuple[IntArray, pl.Series]]:
    """Yield row numbers and those rows' cells in row-major order, one cell per header."""
    footnotes: list[Row] = []
    width = len(layout.headers)
    step = max(1, _BLOCK_CELLS // width)
    for all_numbers, all_lines in layout.table.read_blocks():
        for start in range(bisect_right(all_numbers, layout.header_row), len(all_lines), step):
            numbers, lines = all_numbers[start : start + step], all_lines[start : start + step]
            texts = pl.Series(lines)
            cells = texts.str.split("\t")
            is_irregular = (cells.list.len() != width) | texts.str.starts_with("#")
            if footnotes or (is_irregular | (texts.str.strip_chars_end() != texts)).any():
                rows = dict(_normalize_rows(zip(numbers, lines, strict=True), layout, footnotes))
                numbers = list(rows)
                cells = pl.Series(rows.values(), dtype=pl.String).str.split("\t")
            if numbers:
                yield np.fromiter(numbers, np.int64), cells.explode()
    if footnotes:
        logger.info("%s: the notes from row %d on are ignored.", layout.label, footnotes[0][0])


def _normalize_rows(rows: Iterator[Row], layout: Layout, footnotes: list[Row]) -> Iterator[Row]:
    """Pad or trim rows to the header's width. Collect prose, which must come last, as footnotes."""
    width = len(layout.headers)
    for number, line in rows:
        # A full row that starts with a name such as Excel's #N/A is not a comment.
        is_full_row = line.rstrip().count("\t") == width - 1 and not line.startswith("# ")
        if not line.strip() or (is_comment(line) and not is_full_row):
            continue
        if " " in line and "\t" not in line.strip():
            footnotes.append((number, line))
            continue
        if footnotes:
            raise InputError(
                f"{layout.label}, row {footnotes[0][0]}: {quote_value(footnotes[0][1].strip())} "
                "has no counts. Fill them in, or delete the row."
            )
        missing_count = width - 1 - line.count("\t")
        if missing_count < 0:
            line, *extra_cells = line.rsplit("\t", -missing_count)
            if any(split_cells("".join(extra_cells))):
                raise InputError(
                    f"{layout.label}, row {number} has more cells than the {width} of the header "
                    f"({format_values(extra_cells)}). Name every column, and put double quotes "
                    "around a cell that contains the delimiter."
                )
        yield number, line + "\t" * missing_count


def _make_number_patterns(decimal_mark: str) -> tuple[str, str]:
    """Return regular expressions for a number and for its thousands separator."""
    separator = f"(?:{_GROUP_SEPARATORS}|[{'.' if decimal_mark == ',' else ','}])"
    integer = rf"(?:\d*|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+)"
    return rf"^[+-]?{integer}(?:[{decimal_mark}]\d*)?(?:[eE][+-]?\d+)?$", separator


def _parse_numbers(cells: pl.Series, decimal_mark: str) -> pl.Series:
    if decimal_mark == "." and not (numbers := cells.cast(pl.Float64, strict=False)).has_nulls():
        return numbers
    pattern, separator = _make_number_patterns(decimal_mark)
    digits = cells.str.replace_all(separator, "").str.replace(",", ".", literal=True)
    return digits.set(~cells.str.contains(pattern), "").cast(pl.Float64, strict=False)


def _detect_decimal_mark(cells: pl.Series, layout: Layout) -> str | None:
    """Return "." or ",", or None if no number in `cells` contains either."""
    marked = cells.filter(cells.str.contains(r"^[^a-df-zA-DF-Z]*\d[.,]"))
    if marked.is_empty():
        return None
    if not marked.str.contains(_AMBIGUOUS_NUMBER).all():
        return max(".,", key=lambda mark: marked.str.contains(_make_number_patterns(mark)[0]).sum())
    marks = {mark for mark in ".," if marked.str.contains(mark, literal=True).any()}
    has_ungrouped = cells.str.contains(r"^\d{4,}$").any()
    default = "," if layout.table.delimiter == ";" else "."  # semicolons imply a decimal comma
    if (marks == {default}) if has_ungrouped else (default not in marks):
        return default
    raise InputError(
        f"{layout.label}: in {quote_value(marked[0])} the mark could separate thousands or "
        "decimals. Save the counts without thousands separators, as integers or as .xlsx."
    )
