"""Locate the header of a count table and classify its columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from reads2de.core.errors import InputError
from reads2de.core.tsv import unescape_formula
from reads2de.inputs.gene_headers import (
    GENERIC_ID_HEADER,
    ID_HEADER,
    SYMBOL_HEADER,
    TRANSCRIPT_HEADER,
    is_gene_header,
)
from reads2de.inputs.headers import canonicalize_headers, normalize_header
from reads2de.inputs.matching import match_sheet_names
from reads2de.inputs.sheet import SampleSheet
from reads2de.inputs.table import Row, Table, is_comment, split_cells, split_header

# These match normalized headers.
_ROW_NAME_HEADER = re.compile(r"x?|unnamed0|index|v?1|rownames?")
_ANNOTATION_HEADER = re.compile(
    r"(gene|transcript|exon|effective|eff)?(chr|chrom|chromosome|seqnames?|start|end|stop|strand"
    r"|length|width|description|(bio)?type|gc|gccontent)|transcriptids?|total|sum|copies|region"
)
_ATTRIBUTE_HEADERS = {
    "length": r"(gene|exon|transcript)?length(bp)?",
    "contig": r"(gene)?(chr|chrom|chromosome(name)?|seqnames?)",
    "biotype": r"(gene)?biotype|genetype",
    "gc_fraction": r"(gene)?(percent(age)?)?(gene)?gc(content|fraction|percent)?",
    "transcript": TRANSCRIPT_HEADER.pattern,
    "aliases": r"annotationdivergence",  # HOMER: symbol|alias|...
}
_NUMBER = re.compile(r"[+-]?\d[\d.,' \xa0\u202f\u2019]*(e[+-]?\d+)?|\.\d+", re.I)
_MAX_HEADER_ROWS = 30


@dataclass(frozen=True)
class Layout:
    table: Table
    header_row: int  # the data start below this row number
    headers: list[str]
    has_header: bool = True  # if False, the headers are "column 1", "column 2" and so on

    @property
    def label(self) -> str:
        return self.table.label

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """The first data rows, padded to at least the header's width."""
        lines = (line for number, line in self.table.head if number > self.header_row)
        padding = [""] * len(self.headers)
        return [split_cells(line) + padding for line in lines if not is_comment(line)]

    def find_count_columns(self) -> list[int]:
        """Return the indices of the columns that could hold a sample's counts."""
        rows = self.first_rows[:20]
        return [
            index
            for index, header in enumerate(self.headers)
            if index > 0
            and header
            and not _is_annotation_header(header)
            and sum(is_number(row[index]) for row in rows) * 2 > len(rows)
        ]

    def find_gene_columns(self, sample_columns: Collection[int]) -> dict[str, int]:
        """Return the column index of "gene", and of "symbol" and each attribute that is present."""
        rows = self.first_rows
        keys = {
            index: normalize_header(header)
            for index, header in enumerate(self.headers)
            if index not in sample_columns and (header or any(row[index] for row in rows))
        }
        if not keys:
            raise InputError(f"{self.label} has no column of gene names. Add it as the first.")
        ids, generic, symbols = (
            [index for index, key in keys.items() if pattern.fullmatch(key)]
            for pattern in (ID_HEADER, GENERIC_ID_HEADER, SYMBOL_HEADER)
        )
        gene = first = next(iter(keys))
        if not _ROW_NAME_HEADER.fullmatch(keys[first]):
            is_numeric = all(is_number(row[first]) for row in rows)
            if (is_numeric or _is_annotation_header(keys[first])) and first not in generic:
                gene = (ids or generic or symbols or [first])[0]
        elif all(row[first].isdecimal() for row in rows):  # row numbers or Entrez IDs
            is_consecutive = [row[first] for row in rows[1:3]] in (["1", "2"], ["2", "3"])
            texts = [index for index in keys if is_consecutive and not is_number(rows[0][index])]
            gene = (ids or generic or texts or [first])[0]
        symbols += [index for index in generic if keys[index] in ("gene", "name")]
        matches = {"gene": [gene], "symbol": [index for index in symbols if index != gene]}
        for name, pattern in _ATTRIBUTE_HEADERS.items():
            matches[name] = [index for index, key in keys.items() if re.fullmatch(pattern, key)]
        return {name: indices[0] for name, indices in matches.items() if indices}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def infer_layout(table: Table) -> Layout:
    """Take as the header the last row of text above the first row of numbers."""
    rows = [row for row in table.head if not is_comment(row[1])]
    widths = Counter(line.rstrip().count("\t") + 1 for _, line in rows[:_MAX_HEADER_ROWS])
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if width < 2:
        raise InputError(
            f"{table.label} is not a table of counts: it needs a column of genes and one of "
            "counts for each sample, separated by tabs, commas or semicolons."
        )
    first = next((row for row in rows if _count_filled_cells(row) >= max(2, width - 1)), rows[0])
    cells = split_cells(first[1])
    is_corner = is_gene_header(cells[0]) or canonicalize_headers(cells[:1])[0] in ("", "sample")
    if not any(map(is_number, cells[1:])) or is_corner:
        return _make_layout(table, first)
    if len(cells) < width and not is_number(cells[-1]):
        return _make_layout(table, first)
    for row in table.head:
        if row[0] == first[0] - 1 and _count_filled_cells(row) == width:  # a commented header
            return _make_layout(table, row)
    return Layout(table, first[0] - 1, [f"column {n + 1}" for n in range(width)], has_header=False)


def match_layout(inferred: Layout, sheet: SampleSheet) -> tuple[Layout, int]:
    """Return the layout whose header matches the most names of `sheet`, and their number."""
    table = inferred.table
    best = inferred, len(match_sheet_names(sheet, inferred.headers))
    if best[1] >= len(sheet.samples):
        return best
    for row in [row for row in table.head if row[0] <= inferred.header_row + 3][-_MAX_HEADER_ROWS:]:
        layout = _make_layout(table, row)
        # Below the first row of numbers, a count could be mistaken for a sample named 1 or 2.
        if row[0] > inferred.header_row + 1 and any(map(is_number, layout.headers)):
            continue
        count = len(match_sheet_names(sheet, layout.headers))
        if count > best[1] and (count >= len(sheet.samples) or row[0] <= inferred.header_row):
            best = layout, count
    return best


def _is_annotation_header(header: str) -> bool:
    return is_gene_header(header) or bool(_ANNOTATION_HEADER.fullmatch(normalize_header(header)))


def _count_filled_cells(row: Row) -> int:
    return sum(map(bool, split_cells(row[1])))


def _make_layout(table: Table, header: Row) -> Layout:
    lines = [line for number, line in table.head if number > header[0] and "\t" in line.strip()]
    cells = split_header(header[1], [line for line in lines if not is_comment(line)])
    return Layout(table, header[0], [unescape_formula(cell) for cell in cells])
