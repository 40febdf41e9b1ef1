"""Locate per-sample count files: in a directory, in a tar archive, or listed in the sheet."""

import logging
import re
import shutil
import tarfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from reads2de.core.compression import open_input
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.core.limits import ARCHIVE_LIMITS, TABLE_LIMITS
from reads2de.inputs.count_files import CountFile
from reads2de.inputs.matching import join_samples
from reads2de.inputs.sheet import SampleSheet

logger = logging.getLogger(__name__)

# Files that counters write beside their counts.
_IGNORED_SUFFIXES = (
    *(".summary", ".h5", ".log", ".json", ".bam", ".bai", ".bw", ".bigwig"),
    *(".fastq", ".fq", "Log.out", "Log.final.out", "Log.progress.out", "SJ.out.tab"),
)
_QUANTIFIER_FILES = (
    re.compile(r"genes\.(sf|results)(\.gz)?$"),
    re.compile(r"(\.sf|abundance\.tsv|isoforms\.results)(\.gz)?$"),
)


def is_collection(path: Path) -> bool:
    """Whether `path` is a directory or a tar archive."""
    if path.is_dir():
        return True
    with open_input(path) as stream:
        return stream.read(262)[257:] == b"ustar"


def list_count_files(path: Path, prefer_transcripts: bool = False) -> list[str]:
    """List the relative paths in a directory or tar archive that could hold counts."""
    if path.is_dir():
        entries = list(islice(path.rglob("*"), (ARCHIVE_LIMITS.files or 0) + 1))
        ARCHIVE_LIMITS.check(path, files=len(entries))
        names = sorted(file.relative_to(path).as_posix() for file in entries if file.is_file())
    else:
        names = [member.name for member, _ in _read_members(path)]
    names = [
        name
        for name in names
        if not Path(name).name.startswith(".")
        and not name.removesuffix(".gz").endswith(_IGNORED_SUFFIXES)
    ]
    # Of the many files that a quantifier writes for a sample, one holds the counts.
    for pattern in _QUANTIFIER_FILES[:: -1 if prefer_transcripts else 1]:
        if matches := [name for name in names if pattern.search(name)]:
            return matches
    return names


@contextmanager
def open_count_files(
    path: Path | None, sheet: SampleSheet, prefer_transcripts: bool
) -> Iterator[list[CountFile]]:
    """Yield the samples' files in the directory or archive `path`, or (None) in the sheet."""
    if path is None:
        yield _get_listed_files(sheet, prefer_transcripts)
        return
    names = list_count_files(path, prefer_transcripts)
    names = [name for name in names if not sheet.path or name != sheet.path.name]
    joined = join_samples(sheet, names, str(path), "file")
    runs = {names[joined[run.sample][run.count_name]]: run for run in sheet.runs}
    if unmatched := format_values(sorted(set(names) - runs.keys()), 100):
        logger.warning("%s: not in the sheet, and left out: %s.", path, unmatched)
    with _extract_files(path, runs) as paths:
        yield [CountFile(paths[name], f"{path}/{name}", run) for name, run in runs.items()]


def _get_listed_files(sheet: SampleSheet, prefer_transcripts: bool) -> list[CountFile]:
    first_rows: dict[Path, int] = {}
    files, errors = [], []
    for run in sheet.runs:
        location = f"{sheet.label}, row {run.row}"
        if run.counts is None:
            errors.append(f"{location}: {quote_value(run.sample)} has no 'counts' file. Add it.")
        elif (row := first_rows.setdefault(run.counts.resolve(), run.row)) != run.row:
            errors.append(f"{location}: {run.counts} is also in row {row}. List each file once.")
        else:  # a quantifier's output directory stands for its file of counts
            names = list_count_files(run.counts, prefer_transcripts) if run.counts.is_dir() else []
            path = run.counts / names[0] if len(names) == 1 else run.counts
            files.append(CountFile(path, str(path), run))
    if errors:
        raise InputError(*errors)
    return files


@contextmanager
def _extract_files(path: Path, names: Collection[str]) -> Iterator[dict[str, Path]]:
    if path.is_dir():
        yield {name: path / name for name in names}
        return
    with TemporaryDirectory(prefix="reads2de-") as directory:
        # Member names are untrusted, so they never become paths.
        paths = {name: Path(directory, str(index)) for index, name in enumerate(names)}
        for member, archive in _read_members(path):
            if member.name in paths and (source := archive.extractfile(member)):
                TABLE_LIMITS.check(f"{member.name} in {path}", size=member.size)
                with paths[member.name].open("wb") as target:
                    shutil.copyfileobj(source, target)
        yield paths


def _read_members(path: Path) -> Iterator[tuple[tarfile.TarInfo, tarfile.TarFile]]:
    size = 0
    try:
        with open_input(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member_count, member in enumerate(archive, 1):
                size += member.size
                ARCHIVE_LIMITS.check(path, files=member_count, size=size)
                if member.isfile():
                    yield member, archive
    except tarfile.TarError as error:
        raise InputError(f"{path} is truncated or corrupt ({error}). Download it again.") from None
