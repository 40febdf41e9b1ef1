"""The sample sheet: the samples, their design variables and the locations of their data."""

import csv
import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.files import write_text
from reads2de.core.formatting import find_closest_match, format_values, quote_value, suggest_match
from reads2de.core.strandedness import Strandedness
from reads2de.core.tsv import escape_formula
from reads2de.inputs.headers import (
    DESIGN_COLUMNS,
    FILE_COLUMNS,
    HEADER_ALIASES,
    canonicalize_headers,
    normalize_header,
)
from reads2de.inputs.paths import resolve_user_path
from reads2de.inputs.sheet_layout import assign_condition, name_replicates, read_rows
from reads2de.inputs.table import format_cell, join_cells, split_cells

logger = logging.getLogger(__name__)

_STRANDEDNESS_SPELLINGS: dict[str, Strandedness | None] = {
    **dict.fromkeys(("no", "unstranded", "none"), "no"),
    **dict.fromkeys(("yes", "forward", "frsecondstrand"), "yes"),
    **dict.fromkeys(("reverse", "frfirststrand"), "reverse"),
    **dict.fromkeys(("", "auto", "unknown", "na"), None),
}
_MISSING_PATHS = ("", "-", "na", "n/a", "nan", "none", "null")
_SUBJECT_SYNONYM = re.compile(r"(patient|donor|individual|pair)(id)?")
_ACCESSION = re.compile(r"[SED]RR[0-9]{1,12}")
_FRAME_LABEL = "the sample sheet"


@dataclass(frozen=True)
class Run:
    """One row of the sheet: a sequencing run of a sample."""

    sample: str
    row: int
    fastq: tuple[Path, ...] = ()
    bam: Path | None = None
    accession: str | None = None  # set only if the row gives no file
    counts: Path | None = None
    strandedness: Strandedness | None = None
    counts_column: str | None = None

    @property
    def count_name(self) -> str:
        """The name to match with a count table's columns or with count files."""
        return self.counts_column or self.sample


@dataclass(frozen=True)
class SampleSheet:
    path: Path | None
    samples: pd.DataFrame  # the text columns that describe each sample, indexed by its name
    runs: tuple[Run, ...]
    rows: pd.DataFrame  # every row and column, including excluded samples

    @property
    def label(self) -> str:
        return str(self.path or _FRAME_LABEL)


def read_sheet(
    path: Path,
    exclude: Collection[str] = (),
    control: str | None = None,
    condition: str | None = "condition",
) -> SampleSheet:
    """Read and validate a sheet; see `inspect_sheet` for the parameters."""
    return _require_valid(*inspect_sheet(read_rows(path), path, exclude, control, condition))


def convert_sheet_frame(
    frame: pd.DataFrame,
    exclude: Collection[str] = (),
    control: str | None = None,
    condition: str | None = "condition",
) -> SampleSheet:
    """Convert a data frame whose `sample` column, or else its index, names the samples."""
    headers = canonicalize_headers([str(name).strip() for name in frame.columns])
    if "sample" not in headers and not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
        headers = ["sample", *headers]
    rows = pd.DataFrame(_format_rows(frame), range(1, len(frame) + 1), headers, dtype=str)
    if "sample" not in (rows := name_replicates(rows)):
        raise InputError("The sample sheet needs a 'sample' column, or the names as its index.")
    return _require_valid(*inspect_sheet(rows, None, exclude, control, condition))


def write_sheet(rows: pd.DataFrame, path: Path, comment: str = "") -> None:
    text = io.StringIO()
    text.writelines(f"# {line}".rstrip() + "\n" for line in comment.splitlines())
    for cells in [[str(name) for name in rows.columns], *_format_rows(rows)]:
        quoting: Any = csv.QUOTE_ALL if cells[0].startswith("#") else csv.QUOTE_MINIMAL
        writer = csv.writer(text, delimiter="\t", lineterminator="\n", quoting=quoting)
        writer.writerow(map(escape_formula, cells))
    write_text(path, text.getvalue())


def inspect_sheet(
    rows: pd.DataFrame,
    path: Path | None,
    exclude: Collection[str],
    control: str | None,
    condition: str | None = "condition",
) -> tuple[SampleSheet, list[str]]:
    """Return the valid part of the sheet, without the samples in `exclude`, and its errors.

    The column named by `condition` is copied to the column "condition". With the default name and
    no such column, `control` identifies it. With None, the sheet need not have conditions.
    """
    label = str(path or _FRAME_LABEL)
    rows = assign_condition(rows, label, control, condition)
    _warn_about_headers(rows.columns, label)
    names = set(rows["sample"])
    errors = [
        f"exclude_samples names {quote_value(name)}, which is not in {label}."
        + suggest_match(name, names)
        for name in exclude
        if name not in names
    ]
    included = rows[~rows["sample"].isin(list(exclude))]
    if included.empty:
        raise InputError(f"exclude_samples leaves no sample of {label}. Shorten the list.")
    runs = []
    for number, cells in zip(included.index, included.to_dict("records"), strict=True):
        errors += [f"{label}, row {number}: {error}" for error in _validate_row(cells)]
        if cells["sample"]:
            runs.append(_parse_run(int(number), cells, path.parent if path else Path()))
    included = included[included["sample"] != ""]
    by_sample = included.groupby("sample", sort=False)
    varies = by_sample.nunique() > 1 if included["sample"].duplicated().any() else pd.DataFrame()
    for column in (name for name in DESIGN_COLUMNS if name in included):
        errors += [f"{label}: {error}" for error in find_similar_levels(column, included[column])]
        for sample in varies.index[varies[column]] if column in varies else ():
            levels = by_sample.get_group(sample)[column]
            errors.append(
                f"{label}, rows {', '.join(map(str, levels.index))}: sample {quote_value(sample)} "
                f"has more than one {column} ({format_values(levels.unique())}). Rows that share a "
                "name are runs of one sample; give different samples different names."
            )
    per_run = {*FILE_COLUMNS, "counts_column", "strandedness", *varies.columns[varies.any()]}
    if any(run.accession for run in runs):
        per_run.add("run")
    per_sample = [name for name in included if name in DESIGN_COLUMNS or name not in per_run]
    samples = included[per_sample].drop_duplicates("sample").set_index("sample")
    return SampleSheet(path, samples, tuple(runs), rows.reset_index(drop=True)), errors


def find_similar_levels(column: str, cells: Iterable[str]) -> Iterator[str]:
    """Yield an error message for each group of levels that differ only in case or spacing."""
    spellings = defaultdict(list)
    for level in dict.fromkeys(cells):
        folded = "".join(unicodedata.normalize("NFKC", level).casefold().split())
        spellings[folded.rstrip(".,;")].append(level)
    for levels in spellings.values():
        if len(levels) > 1:
            yield (
                f"the {column} levels {format_values(levels)} differ only in case or spacing, or "
                "by a final punctuation mark. Spell them identically if they are one level, or "
                "give them distinct names."
            )


def _require_valid(sheet: SampleSheet, errors: list[str]) -> SampleSheet:
    if errors:
        raise InputError(*errors)
    return sheet


def _format_rows(frame: pd.DataFrame) -> list[list[str]]:
    rows = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return [split_cells(join_cells(map(format_cell, row))) for row in rows]


def _warn_about_headers(headers: Collection[str], label: str) -> None:
    absent = [name for name in HEADER_ALIASES if name not in headers]
    for header in (header for header in headers if header not in HEADER_ALIASES):
        quoted = quote_value(header)
        if closest := find_closest_match(header, absent, cutoff=0.8):
            logger.warning("%s: column %s is not read as %r.", label, quoted, closest)
        elif "subject" in absent and _SUBJECT_SYNONYM.fullmatch(normalize_header(header)):
            logger.info("%s: for a matched design, rename %s to 'subject'.", label, quoted)


def _get_path_cell(cells: dict[str, str], column: str) -> str:
    cell = cells.get(column, "")
    return "" if cell.casefold() in _MISSING_PATHS else cell


def _validate_row(cells: dict[str, str]) -> Iterator[str]:
    sample = cells["sample"]
    if not sample:
        yield "the sample has no name. Fill it in, or delete the row."
    elif cells.get("condition") == "":
        yield f"sample {quote_value(sample)} has no condition. Fill it in, or delete the row."
    if sample == "gene":
        yield "'gene' is the first header of the result tables. Give the sample another name."
    if normalize_header(cells.get("strandedness", "")) not in _STRANDEDNESS_SPELLINGS:
        yield (
            f"the strandedness {quote_value(cells['strandedness'])} is unknown. Write unstranded, "
            "forward or reverse, or leave it empty to have it inferred."
        )
    if _get_path_cell(cells, "fastq_2") and not _get_path_cell(cells, "fastq_1"):
        yield "fastq_2 is given without fastq_1. Single-end reads go in fastq_1."


def _parse_run(row_number: int, cells: dict[str, str], directory: Path) -> Run:
    fastq_1, fastq_2, bam, counts = (
        resolve_user_path(directory, cell) if (cell := _get_path_cell(cells, column)) else None
        for column in FILE_COLUMNS
    )
    accession = cells.get("run", "").upper()
    is_download = _ACCESSION.fullmatch(accession) and not (fastq_1 or bam or counts)
    return Run(
        sample=cells["sample"],
        row=row_number,
        fastq=tuple(path for path in (fastq_1, fastq_2) if path),
        bam=bam,
        accession=accession if is_download else None,
        counts=counts,
        strandedness=_STRANDEDNESS_SPELLINGS.get(normalize_header(cells.get("strandedness", ""))),
        counts_column=cells.get("counts_column") or None,
    )
