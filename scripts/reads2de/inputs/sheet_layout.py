"""Locate the header, the rows and the condition column of a sample sheet."""

import logging
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import dropwhile, zip_longest
from pathlib import Path

import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value, suggest_match
from reads2de.core.limits import SHEET_LIMITS
from reads2de.core.tsv import unescape_formula
from reads2de.inputs.headers import (
    HEADER_ALIASES,
    canonicalize_headers,
    find_column,
    normalize_header,
)
from reads2de.inputs.table import (
    Row,
    Table,
    is_comment,
    make_table,
    read_tables,
    split_cells,
    split_header,
)

logger = logging.getLogger(__name__)

_GROUP_HEADERS = {"condition", "conditions", "group", "treatment", "genotype", "fastq1"}
_NF_CORE_SAMPLE = re.compile(r"(.+)_rep\d+", re.IGNORECASE)


def read_rows(path: Path) -> pd.DataFrame:
    """Return the sheet's cells as text under canonical headers, indexed by row number."""
    tables = [_orient_table(table) for table in read_tables(path, SHEET_LIMITS)]
    candidates = [(table, *header) for table in tables if (header := _find_header(table))]
    if not candidates:
        first_line = next((line for _, line in tables[0].head if not is_comment(line)), "")
        raise InputError(
            f"{path} has no header with a 'sample' column; its first row holds "
            f"{format_values(split_cells(first_line))}. Name the columns, such as: sample, "
            "condition."
        )
    with_condition = [candidate for candidate in candidates if "condition" in candidate[2]]
    (table, header_row, headers), *others = with_condition or candidates
    if others:
        raise InputError(
            f"{table.label} and {others[0][0].label} both look like the sample sheet. "
            "Hide one, or save the right one as a separate file."
        )
    records = _read_records(table, header_row, headers)
    SHEET_LIMITS.check(path, rows=len(records), columns=len(headers))
    rows = pd.DataFrame(list(records.values()), index=list(records), columns=headers, dtype=str)
    rows = name_replicates(rows.loc[:, [bool(header) for header in headers]])
    rows = rows.replace(r"^\u2212(?=[\d.,]+$)", "-", regex=True)  # a typographic minus sign
    return rows.apply(_convert_decimal_commas) if table.delimiter == ";" and records else rows


def name_replicates(rows: pd.DataFrame) -> pd.DataFrame:
    """In a sheet with groups and replicate numbers only, name samples as nf-core does: wt_R1."""
    columns = _find_replicate_columns(list(rows.columns))
    if "sample" in rows or not columns:
        return rows
    groups, replicates = (rows[column] for column in columns)
    names = (groups + "_R" + replicates).where((groups != "") & (replicates != ""), "")
    return pd.concat([names.rename("sample"), rows], axis="columns")


def _find_replicate_columns(headers: list[str]) -> tuple[str, str] | None:
    group = find_column("group", headers) or find_column("condition", headers)
    replicate = find_column("replicate", headers) or find_column("rep", headers)
    is_unique = headers.count(group or "") == headers.count(replicate or "") == 1
    return (group, replicate) if group and replicate and is_unique else None


def assign_condition(
    rows: pd.DataFrame, label: str, control: str | None, column: str | None
) -> pd.DataFrame:
    """Check the headers, and fill the `condition` column from `column` (None: it is optional)."""
    if repeated := format_values(name for name, n in Counter(rows.columns).items() if n > 1):
        raise InputError(f"{label} has more than one column {repeated}. Keep one of each.")
    if rows.empty:
        raise InputError(f"{label} lists no samples. Add a row for each, below the header.")
    if header := find_column(column or "condition", rows.columns):
        is_total = rows["sample"].str.casefold().eq("total") & rows[header].eq("")
        return _respell_control(rows.assign(condition=rows[header])[~is_total], control)
    if column is None:
        return rows
    if normalize_header(column) != "condition":
        raise InputError(
            f"condition names {quote_value(column)}, which is not a column of {label}. Its columns "
            f"are {format_values(rows.columns)}.{suggest_match(column, rows.columns)}"
        )
    return rows.assign(condition=_infer_conditions(rows, label, control))


def _infer_conditions(rows: pd.DataFrame, label: str, control: str | None) -> pd.Series:
    """Use the only column that contains `control`, or else nf-core's NAME_REP1 sample names."""
    columns = [name for name in rows if name not in HEADER_ALIASES and rows[name].eq(control).any()]
    if len(columns) == 1:
        logger.info("%s: the conditions are taken from column %s.", label, quote_value(columns[0]))
        return rows[columns[0]]
    groups = [match[1] for name in rows["sample"] if (match := _NF_CORE_SAMPLE.fullmatch(name))]
    if not columns and len(groups) == len(rows) and control in groups:
        logger.info("%s: the conditions are taken from the sample names, before '_REP'.", label)
        return pd.Series(groups, index=rows.index, dtype=str)
    location = f"each of {format_values(columns)}" if columns else "no other column"
    reason = "" if control is None else f", and the control {quote_value(control)} is in {location}"
    raise InputError(
        f"{label} has no 'condition' column{reason}. Its columns are "
        f"{format_values(rows.columns)}. Name the one that holds the groups to compare in the "
        "setting `condition`, or add it."
    )


def _respell_control(rows: pd.DataFrame, control: str | None) -> pd.DataFrame:
    """Give the control the user's spelling, because accents and spaces have several encodings."""

    def normalize_label(text: str) -> str:
        return unicodedata.normalize("NFC", text).replace("\xa0", " ")

    is_control = rows["condition"].map(normalize_label) == normalize_label(control or "")
    return rows.assign(condition=rows["condition"].mask(is_control, control)) if control else rows


def _convert_decimal_commas(cells: pd.Series) -> pd.Series:
    """Spreadsheets delimit by semicolons in locales whose decimal mark is the comma."""
    if cells.name in HEADER_ALIASES or not cells.str.fullmatch(r"(?:-?\d+(?:,\d+)?)?").all():
        return cells
    return cells.str.replace(",", ".")


def _orient_table(table: Table) -> Table:
    """Transpose a sheet that has a column for each sample, and the headers down the first."""
    rows = [split_cells(line) for _, line in table.head if not is_comment(line)]
    width = max((sum(map(bool, row)) for row in rows), default=0)
    rows = list(dropwhile(lambda row: sum(map(bool, row)) < width - 1, rows))  # title rows
    if not rows or not _GROUP_HEADERS.isdisjoint(map(normalize_header, rows[0][1:])):
        return table
    first_cells = [normalize_header(row[0]) for row in rows]
    is_named = "sample" in canonicalize_headers(first_cells) or not first_cells[0]
    if not is_named or _GROUP_HEADERS.isdisjoint(first_cells):
        return table
    transposed = make_table(f"{table.label} (transposed)", zip_longest(*rows, fillvalue=""))
    return replace(transposed, delimiter=table.delimiter)


def _find_header(table: Table) -> tuple[int, list[str]] | None:
    """Return the header's row number and canonical names, or None if there is no sample column."""
    rows = [row for row in table.head if not is_comment(row[1])]
    if not rows:
        return None
    comments = [row for row in table.head if row[0] < rows[0][0]]
    candidates = [row for row in rows + comments[-1:] if _rank_header(row)[0]]
    header_row, header = max(candidates, key=_rank_header, default=rows[0])
    cells = split_header(header, [line for number, line in rows if number > header_row])
    headers = canonicalize_headers([unescape_formula(cell) for cell in cells])
    if "sample" not in headers:
        # R and pandas leave the header of their row names empty.
        if normalize_header(headers[0]) not in ("", "id", "name", "run") or not any(headers[1:]):
            return (header_row, headers) if _find_replicate_columns(headers) else None
        headers[0] = "sample"
    return header_row, headers


def _rank_header(row: Row) -> tuple[int, bool, int]:
    """A title such as "Samples, March" contains a reserved name too, but has fewer cells."""
    cells = split_cells(row[1])
    reserved_count = len(HEADER_ALIASES.keys() & canonicalize_headers(cells))
    return reserved_count, not is_comment(row[1]), sum(map(bool, cells))


def _read_records(table: Table, header_row: int, headers: list[str]) -> dict[int, list[str]]:
    records, errors = {}, []
    width = len(headers)
    for number, line in table.read_rows():
        if number <= header_row:
            continue
        location = f"{table.label}, row {number}"
        SHEET_LIMITS.check(location, columns=line.count("\t"))
        cells = [unescape_formula(cell) for cell in split_cells(line)]
        if re.match(r"#\d.*\t\S", line):
            errors.append(
                f"{location}: {quote_value(cells[0])} could be a name or a comment. Put a name in "
                "double quotes; for a comment, put a space after the '#'."
            )
        elif is_comment(line):
            if sum(map(bool, cells)) > 1 and len(cells) == width:
                logger.info("%s (%s) is a comment, and ignored.", location, quote_value(cells[0]))
        elif any(cells[width:]):
            errors.append(
                f"{location} has more cells than the header ({format_values(cells[width:])}). Name "
                "the column, or put double quotes around a cell that contains the delimiter."
            )
        elif any(cells) and canonicalize_headers(cells) != headers:
            records[number] = (cells + [""] * width)[:width]
    if errors:
        raise InputError(*errors[:20])
    return records
