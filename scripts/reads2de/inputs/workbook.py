"""Read the cells of an Excel workbook, after checking that they fit in memory."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from reads2de.core.compression import read_bytes
from reads2de.core.errors import InputError
from reads2de.core.limits import WORKBOOK_LIMITS, Limits

_USED_COLUMN = re.compile(rb' r="([A-Z]{1,7})\d+"[^<>/]{0,200}>')
_USED_ROW = re.compile(rb'row r="(\d{1,12})"[^<>/]{0,400}>')
_SHARED_STRING = re.compile(rb't="s"[^<>]{0,200}><v>(\d{1,12})<')


def read_worksheets(path: Path, label: str, limits: Limits) -> dict[str, list[list[Any]]]:
    """Return the rows of each visible worksheet, by its name."""
    content = read_bytes(path, label, WORKBOOK_LIMITS)
    try:
        if content.startswith(b"PK"):
            _check_size(content, label, limits)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _read_cells(workbook, sheet.name)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{label} cannot be read as a workbook ({error}). Save it again as .xlsx, without a "
            "password, or as CSV."
        ) from None


def _read_cells(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows = worksheet.to_python(skip_empty_area=False)
    # A vertically merged cell applies to each of its rows.
    for (top, column), (bottom, _) in worksheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    return rows


def _check_size(content: bytes, label: str, limits: Limits) -> None:
    """Calamine loads a worksheet as a dense matrix, and copies a shared string for each cell."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = archive.namelist()
    if "xl/workbook.xml" not in names:
        raise InputError(
            f"{label} is a zip archive, but not a workbook. Unpack it, or save it as .xlsx."
        )
    WORKBOOK_LIMITS.check(label, size=sum(member.file_size for member in archive.infolist()))

    def read_member(name: str) -> bytes:
        with archive.open(name) as member:
            return member.read(archive.getinfo(name).file_size + 1)

    shared = read_member("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in names else b""
    lengths = dict(enumerate(map(len, shared.split(b"</si>"))))
    cell_count = text_bytes = 0
    for name in names:
        xml = read_member(name) if name.startswith("xl/") else b""
        if b"sheetData" not in xml:
            continue
        limits.check(label, cells=xml.count(b"</c>"))
        WORKBOOK_LIMITS.check(label, cells=cell_count + xml.count(b"</c>"))
        width = max(map(_parse_column_letters, set(_USED_COLUMN.findall(xml))), default=0)
        height = max(map(int, _USED_ROW.findall(xml)), default=0)
        cell_count += width * height
        text_bytes += sum(lengths.get(int(match[1]), 0) for match in _SHARED_STRING.finditer(xml))
        WORKBOOK_LIMITS.check(label, cells=cell_count, size=text_bytes)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
