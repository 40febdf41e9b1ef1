"""Read delimited text files and workbooks into one representation: numbered, tab-joined rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

from reads2de.core.compression import check_limits, open_input, open_text
from reads2de.core.errors import InputError
from reads2de.core.limits import Limits
lazy from reads2de.inputs.workbook import read_worksheets

# A row number and the row's cells joined by tabs: an object per cell would be too large for wide
# count tables. Only comments start with "#"; see `join_cells`.
type Row = tuple[int, str]
# Consecutive rows, including empty ones, as row numbers and lines.
type Block = tuple[Sequence[int], list[str]]

WHITESPACE = " \xa0\u2007\u2009\u202f\u200b\u3000\ufeff"
_HEAD_ROWS = 100
_HEAD_CHARACTERS = 20_000_000
_FIRST_BLOCK_CHARACTERS = 8_000  # small, because it is read again after the header is found
_BLOCK_CHARACTERS = 4_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    label: str  # its name in messages
    read_blocks: Callable[[], Iterator[Block]]
    delimiter: str | None  # None for a worksheet or data frame
    row_count: int  # an estimate, which includes the header and empty rows
    worksheet: str = ""
    path: Path | None = None  # of a text file

    def read_rows(self) -> Iterator[Row]:
        """Yield the non-empty rows."""
        for block in self.read_blocks():
            yield from (row for row in zip(*block, strict=True) if row[1].strip())

    @cached_property
    def head(self) -> list[Row]:
        """The first non-empty rows, from which the layout is inferred."""
        rows, size = [], 0
        for row in islice(self.read_rows(), _HEAD_ROWS):
            rows.append(row)
            if (size := size + len(row[1])) > _HEAD_CHARACTERS:
                break
        return rows


def read_tables(path: Path, limits: Limits, label: str | None = None) -> list[Table]:
    """Return the table of a text file, or the non-empty visible worksheets of a workbook."""
    label = label or str(path)
    with open_input(path, label) as stream:
        signature = stream.read(4)
    if signature in _WORKBOOK_SIGNATURES:
        worksheets = read_worksheets(path, label, limits)
        tables = [
            make_table(f"{label}, worksheet {name!r}" if len(worksheets) > 1 else label, rows, name)
            for name, rows in worksheets.items()
        ]
    else:
        tables = [_open_text_table(path, label, limits)]
    if not any(table.head for table in tables):
        raise InputError(f"{label} is empty. Check that it is the right file, and saved.")
    return [table for table in tables if table.head]


def make_table(label: str, rows: Iterable[Iterable[object]], worksheet: str = "") -> Table:
    lines = [join_cells(map(format_cell, row)) for row in rows]
    return Table(
        label, lambda: iter([(range(1, len(lines) + 1), lines)]), None, len(lines), worksheet
    )


def format_cell(value: object) -> str:
    """Format a typed cell as a spreadsheet does: 24 for 24.0, and a date without 00:00:00."""
    if isinstance(value, str):
        return value
    return str(value).removesuffix(".0" if isinstance(value, float) else " 00:00:00")


def join_cells(cells: Iterable[str]) -> str:
    texts = list(cells)
    line = "\t".join(texts)
    if line.count("\t") >= len(texts) or "\n" in line or "\r" in line:
        line = "\t".join(re.sub(r"[\t\r\n]+", " ", text) for text in texts)
    # A quoted or typed name such as "#1" is not a comment; `split_cells` strips the space again.
    return " " + line if line.startswith("#") and not line.startswith("# ") else line


def split_cells(line: str) -> list[str]:
    return [cell.strip(WHITESPACE) for cell in line.split("\t")]


def is_comment(line: str) -> bool:
    return line.startswith("#")


def split_header(line: str, body_lines: list[str]) -> list[str]:
    """Split a header, restoring the empty cell that R omits above its row names."""
    cells = split_cells(line.removeprefix("#"))
    is_short = all(row.count("\t") == len(cells) for row in body_lines)
    if is_short and any(row.rpartition("\t")[2].strip() for row in body_lines):
        return ["", *cells]
    return cells


def _open_text_table(path: Path, label: str, limits: Limits) -> Table:
    row_count = check_limits(path, label, limits)
    with open_text(path, label) as stream:
        data_lines = (line for line in stream if line.strip() and not is_comment(line))
        first_lines = [line[:100_000] for line in islice(data_lines, 50)]
    if any("\0" in line for line in first_lines):
        raise InputError(f"{label} is not UTF-8 text. Save it as UTF-8 text or as .xlsx.")
    delimiter = _detect_delimiter(first_lines)
    read_blocks = partial(_read_text_blocks, path, label, delimiter)
    table = Table(label, read_blocks, delimiter, row_count, path=path)
    column_count = max((line.count("\t") + 1 for _, line in table.head), default=0)
    limits.check(label, columns=column_count, cells=column_count * row_count)
    return table


def _detect_delimiter(lines: list[str]) -> str:
    """Prefer the delimiter that splits most lines into equally many cells; spaces come last."""
    unquoted = [re.sub(r'"[^"]*"', "x", line) if '"' in line else line for line in lines]

    def score_delimiter(delimiter: str) -> int:
        widths = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        return widths.total() + max(widths.values(), default=0)

    best = max("\t;,", key=score_delimiter)
    return " " if 2 * score_delimiter(best) < len(lines) < score_delimiter(" ") else best


def _read_text_blocks(path: Path, label: str, delimiter: str) -> Iterator[Block]:
    line_count = 0
    with open_text(path, label) as stream:
        while text := stream.read(_BLOCK_CHARACTERS if line_count else _FIRST_BLOCK_CHARACTERS):
            text = (text + stream.readline()).removesuffix("\n")
            first, last = line_count + 1, line_count + 1 + text.count("\n")
            if '"' not in text:
                yield range(first, last + 1), _convert_to_tabs(text, delimiter).split("\n")
                line_count = last
                continue
            numbers, lines = [], []
            remaining = chain(io.StringIO(text + "\n"), stream)
            while line_count < last:  # a quoted cell may continue past the end of the block
                line, length = next(remaining).rstrip("\n"), 1
                numbers.append(line_count + 1)
                if '"' in line and not is_comment(line):
                    location = f"{label}, row {numbers[-1]}"
                    cells, length = _parse_quoted_row(line, remaining, delimiter, location)
                    lines.append(join_cells(cells))
                else:
                    lines.append(_convert_to_tabs(line, delimiter))
                line_count += length
            yield numbers, lines


def _convert_to_tabs(text: str, delimiter: str) -> str:
    if delimiter == " ":
        return "\n".join("\t".join(line.split()) for line in text.split("\n"))
    return text if delimiter == "\t" else text.replace("\t", " ").replace(delimiter, "\t")


def _parse_quoted_row(
    line: str, next_lines: Iterator[str], delimiter: str, location: str
) -> tuple[list[str], int]:
    """Return the cells of the row that starts with `line`, and the number of lines it spans."""
    lines = chain([(line.strip() if delimiter == " " else line) + "\n"], next_lines)
    csv.field_size_limit(_HEAD_CHARACTERS)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        if reader.line_num == 1 and (cells := _split_loosely(line, delimiter)):
            return cells, 1
        if delimiter == "\t" and reader.line_num == 1:  # TSV needs no quoting: they are literal
            return line.split("\t"), 1
        raise InputError(
            f"{location}: a quotation mark opens a cell but does not close it. Remove it, or "
            'quote the whole cell and double the quotation marks inside it ("").'
        ) from None


def _split_loosely(line: str, delimiter: str) -> list[str] | None:
    """Split a row whose quoted cells contain unescaped quotation marks, as CLC writes them."""
    cell = re.compile(rf' *(?:"(.*?)" *|([^"{delimiter}][^{delimiter}]*)?)(?:{delimiter}|$)')
    cells, offset = [], 0
    while offset < len(line):
        if not (match := cell.match(line, offset)):
            return None
        cells.append((match[1] or match[2] or "").replace('""', '"'))
        offset = match.end()
    return cells
