"""Write and read the project's TSV files, escaping text that a spreadsheet would evaluate."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
lazy import polars as pl

from reads2de.core.files import write_atomically

# Text that already looks escaped gets another apostrophe, so that the round trip is exact.
_FORMULA = r"^('*[=+\-@\t\r])"
_ESCAPED_FORMULA = "^'" + _FORMULA[1:]
_NEGATIVE_NUMBER = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return text if re.fullmatch(_NEGATIVE_NUMBER, text) else re.sub(_FORMULA, r"'\1", text)


def unescape_formula(text: str) -> str:
    return re.sub(_ESCAPED_FORMULA, r"\1", text) if text.startswith("'") else text


def write_tsv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame`, with its index as the first column if the index has a name."""
    index = [(frame.index.name, frame.index)] if frame.index.name else []
    table = pl.DataFrame([_encode_column(*column) for column in [*index, *frame.items()]])
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
        table.write_csv(stream, separator="\t")


def read_tsv(path: Path, text: Collection[str] | None, index: bool = False) -> pd.DataFrame:
    """Read a file of `write_tsv`. The `text` columns (None: all) are not parsed as numbers."""
    with path.open("rb") as stream:
        # The header is read as a row, because polars does not unescape quotes in headers.
        rows = pl.read_csv(stream, separator="\t", infer_schema=False, has_header=False)
    names = [unescape_formula(name) for name in rows.row(0)]
    text_columns = set(names) if text is None else {*text, *names[:index]}
    frame = pd.DataFrame(
        {
            name: _decode_text(cells) if name in text_columns else _decode_column(cells)
            for name, cells in zip(names, rows.slice(1), strict=True)
        }
    )
    return frame.set_index(names[0]) if index else frame


def _encode_column(name: object, values: pd.Series | pd.Index) -> pl.Series:
    header = escape_formula(str(name))
    if values.dtype.kind in "biuf":
        return pl.Series(header, values.to_numpy(), nan_to_null=True)
    cells = pl.Series(header, values.astype(object).fillna("").astype(str).tolist(), pl.String)
    escaped = cells.str.replace(_FORMULA, "'$1")
    return cells.zip_with(cells.str.contains(_NEGATIVE_NUMBER), escaped).replace("", None)


def _decode_text(cells: pl.Series) -> pd.Series:
    return pd.Series(cells.fill_null("").str.replace(_ESCAPED_FORMULA, "$1").to_list(), dtype=str)


def _decode_column(cells: pl.Series) -> object:
    for dtype in (pl.Int64, pl.Float64):
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers.to_numpy()
    return _decode_text(cells)
