"""Write large tables to an XLSX file.

XlsxWriter makes the workbook, its styles and the header rows. The other rows are rendered by
column and inserted into its XML, because its per-cell API takes longer than the whole analysis.
"""

import io
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_col_to_name, xl_range

from reads2de.core.files import write_atomically

_MAX_TEXT_LENGTH = 32_000
_MAX_COLUMN_WIDTH = 70
_NUMBER_FORMATS = {"p_value": "0.00E+00", "fdr": "0.00E+00", "mean": "#,##0.0"}


def write_xlsx(tables: dict[str, pd.DataFrame], path: Path) -> None:
    """Write a sheet per table. Non-numeric columns become text cells, never formulas or dates."""
    skeleton = io.BytesIO()
    with Workbook(skeleton, {"in_memory": True}) as book:
        get_format = cache(lambda pattern: book.add_format({"num_format": pattern}))
        sheets = {
            f"xl/worksheets/sheet{number}.xml": (
                table,
                _add_empty_sheet(book, name, table, get_format),
            )
            for number, (name, table) in enumerate(tables.items(), 1)
        }
    with (
        write_atomically(path) as temporary_path,
        ZipFile(skeleton) as source,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for part in source.namelist():
            xml = source.read(part).decode()
            target.writestr(part, _insert_rows(xml, *sheets[part]) if part in sheets else xml)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def _add_empty_sheet(
    book: Workbook, name: str, table: pd.DataFrame, get_format: Callable[[str], Format]
) -> list[Format]:
    """Add a sheet with only a header row, and return each column's format."""
    sheet = book.add_worksheet(name)
    header_format = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
    formats = []
    for index, (header, values) in enumerate(table.items()):
        if _is_numeric(values):
            default = "0.000" if values.dtype.kind == "f" else "#,##0"
            pattern, width = _NUMBER_FORMATS.get(header, default), 10
        else:
            pattern, width = "@", max((len(str(text)) for text in values[:500]), default=0)
        formats.append(get_format(pattern))
        sheet.set_column(
            index, index, min(max(width, len(header)), _MAX_COLUMN_WIDTH) + 3, formats[-1]
        )
        sheet.write_string(0, index, header, header_format)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    return formats


def _insert_rows(sheet: str, table: pd.DataFrame, formats: list[Format]) -> str:
    row = pl.col("row")
    columns = {"row": pl.int_range(2, len(table) + 2, eager=True).cast(pl.String)}
    cells = []
    for index, (_, values) in enumerate(table.items()):
        letter = xl_col_to_name(index)
        start = f'<c r="{letter}{{}}" s="{formats[index].xf_index}"'
        if _is_numeric(values):
            numbers = pl.Series(values.to_numpy())
            columns[letter] = numbers.set(~numbers.is_finite(), None)
            cell = start + "><v>{}</v></c>"
        else:
            columns[letter] = _escape_xml(values)
            cell = start + ' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>'
        cells.append(pl.format(cell, row, pl.col(letter)))
    # A missing value makes the cell's XML null, which omits the cell.
    line = pl.concat_str(
        pl.format('<row r="{}">', row), *cells, pl.lit("</row>"), ignore_nulls=True
    )
    rows = pl.DataFrame(columns).select(line.str.join()).item()
    extent = xl_range(0, 0, len(table), table.shape[1] - 1)
    sheet = re.sub('<dimension ref="[^"]*"', f'<dimension ref="{extent}"', sheet)
    return sheet.replace("</sheetData>", rows + "</sheetData>")


def _escape_xml(values: pd.Series) -> pl.Series:
    texts = pl.Series(values.astype(object).fillna("").astype(str).tolist(), dtype=pl.String)
    return (
        texts.str.slice(0, _MAX_TEXT_LENGTH)
        .str.replace_all(r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]", " ")  # invalid in XML
        .str.replace_all("_(x[0-9A-Fa-f]{4}_)", "_x005F_$1")  # Excel would read these as escapes
        .str.replace_many({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
        .replace("", None)
    )
