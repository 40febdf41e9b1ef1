"""The count tables of a series: NCBI's own, and the submitter's supplementary files."""

import logging
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reads2de.archives.hosts import GEO
from reads2de.archives.matching import match_columns
from reads2de.archives.soft import Series, get_series_directory
from reads2de.archives.store import pin_file
from reads2de.archives.supplementary import get_file_name, list_archive_members, may_hold_counts
from reads2de.archives.transfer import NotFoundError, format_size
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.inputs.counts import list_count_columns, read_counts
from reads2de.inputs.matching import NORMALIZED_UNIT
from reads2de.inputs.sheet import convert_sheet_frame

logger = logging.getLogger(__name__)

_MAX_UNUSED_BYTES = 500_000_000
_NCBI = "ncbi"
_NCBI_SYMBOLS = f"{GEO}/rnaseq_counts/annot/Human.GRCh38.p13.annot.tsv.gz"


@dataclass(frozen=True)
class CountSource:
    url: str
    checksum: str
    columns: dict[str, str]  # GSM -> its column or file
    unmatched_columns: list[str]
    symbols: str | None = None


def find_counts(series: Series, rows: pd.DataFrame, requested_name: str | None) -> CountSource:
    """Select the requested table, else NCBI's, else the only supplementary file of raw counts."""
    if requested_name == _NCBI or (
        requested_name is None and rows["organism"].iloc[0] == "Homo sapiens"
    ):
        name = f"{series.accession}_raw_counts_GRCh38.p13_NCBI.tsv.gz"
        url = f"{GEO}/rnaseq_counts/{get_series_directory(series.accession)}/{name}"
        try:
            return _inspect_table(series, rows, url, _NCBI_SYMBOLS)
        except NotFoundError as error:
            if requested_name:
                raise InputError(
                    f"NCBI has no counts for this series. {_format_hint(series)}"
                ) from error
            logger.info("NCBI has made no count table for %s.", series.accession)
    files = {get_file_name(url): url for url in series.files}
    name = requested_name or ""
    if not name:
        candidates = list(filter(may_hold_counts, files))
        if len(candidates) != 1:
            raise InputError(
                f"Expected one raw count file in {series.accession}, found {len(candidates)}. "
                f"{_format_hint(series)}"
            )
        name = candidates[0]
    if name not in files:
        raise InputError(f"{series.accession} has no file {name!r}. {_format_hint(series)}")
    _check_archive(series, files[name], is_requested=bool(requested_name))
    return _inspect_table(series, rows, files[name])


def _check_archive(series: Series, url: str, is_requested: bool) -> None:
    """Reject an archive of coverage tracks or the like, which may be gigabytes long."""
    members = list_archive_members(series, url)
    others = {name: size for name, size in members.items() if not may_hold_counts(name)}
    if members and others == members:
        raise InputError(
            f"{get_file_name(url)} holds no raw counts, only {format_values(others, 3)}. "
            "Start --from reads."
        )
    if not is_requested and sum(others.values()) > _MAX_UNUSED_BYTES:
        raise InputError(
            f"{get_file_name(url)} holds {format_size(sum(others.values()))} of files that are not "
            f"counts, such as {format_values(others, 3)}. To download it all the same, add "
            f"--counts {shlex.quote(get_file_name(url))}."
        )


def _format_hint(series: Series) -> str:
    if not series.files:
        return "The series has no supplementary files, so start --from reads."
    names = "".join(f"\n  {get_file_name(url)}" for url in series.files)
    return f"Start --from reads, or name with --counts the file that holds raw counts:{names}"


def _inspect_table(
    series: Series, rows: pd.DataFrame, url: str, symbols: str | None = None
) -> CountSource:
    with tempfile.TemporaryDirectory(prefix="reads2de-") as directory:
        path = Path(directory, f"table-{url.rpartition('/')[2][-100:]}")
        checksum = pin_file(url, path)
        logger.info("Counts: %s", url)
        try:
            columns = list_count_columns(path)
            raw = [column for column in columns if not NORMALIZED_UNIT.search(column)]
            matched = match_columns(series.samples.values(), raw or columns)
            _validate_counts(path, {gsm: matched[gsm] for gsm in rows.index if gsm in matched})
        except InputError as error:
            message = str(error).replace(str(path), get_file_name(url))
            raise InputError(f"{message}\n{_format_hint(series)}") from error
    matched_columns = set(matched.values())
    return CountSource(
        url,
        checksum,
        matched,
        [column for column in columns if column not in matched_columns],
        symbols,
    )


def _validate_counts(path: Path, columns: dict[str, str]) -> None:
    """Raise InputError, before the study is written, unless `columns` hold raw counts."""
    if not columns:
        return
    rows = pd.DataFrame(
        {"sample": list(columns), "condition": "any", "counts_column": list(columns.values())}
    )
    logging.disable(logging.WARNING)  # the warnings are logged when the study runs
    try:
        read_counts(path, convert_sheet_frame(rows))
    finally:
        logging.disable(logging.NOTSET)
