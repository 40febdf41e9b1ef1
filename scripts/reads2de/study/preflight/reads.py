"""Checks of the sheet's FASTQ and BAM files: existence, format, duplicates and pairing."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

lazy import pysam

from reads2de.config.model import Config
from reads2de.core.errors import InputError
from reads2de.core.formatting import quote_value
from reads2de.core.validation import ErrorCollector
from reads2de.inputs.headers import HEADER_ALIASES
from reads2de.inputs.sheet import Run, SampleSheet
from reads2de.quantification.registry import load_quantifier
from reads2de.study.model import get_run_files
from reads2de.study.preflight.contigs import compare_contigs
lazy from reads2de.quantification.batch import BASES, NAME
lazy from reads2de.quantification.fastq import UNIQUE_NAME, read_batches
lazy from reads2de.quantification.library_checks import check_library_type

log = logging.getLogger(__name__)

_FASTQ_NAME = r"\.f(?:ast)?q(?:\.\w{2,4})?$"
_FIRST_MATE = re.compile(r"(.*(?:[._-]R|[SED]RR\d+_))1(?=[._])")
_COMPARED_READ_COUNT = 50

type Contigs = tuple[tuple[str, int], ...]  # names and lengths


def check_rows(sheet: SampleSheet, errors: ErrorCollector) -> list[Run]:
    """Check each row's source of reads, and return the runs whose files can be opened."""
    first_rows: dict[object, int] = {}
    valid_runs = []
    for run in sheet.runs:
        row_errors = list(_find_row_errors(run, sheet, first_rows))
        errors += [f"{_format_row_prefix(sheet, run)}{message}" for message in row_errors]
        if not row_errors:
            valid_runs.append(run)
    if not any(len(run.fastq) == 2 for run in sheet.runs) and any(run.fastq for run in sheet.runs):
        errors += [
            f"{sheet.label}: column {quote_value(name)} lists FASTQ files that would not be read. "
            "If they are the second mates, name the column 'fastq_2'; if not, remove it."
            for name, cells in sheet.rows.items()
            if name not in HEADER_ALIASES and cells.str.contains(_FASTQ_NAME).any()
        ]
    return valid_runs


def check_aligner_settings(config: Config, runs: Sequence[Run]) -> None:
    """Reject what needs genome alignments, if the quantifier makes none."""
    quantifier = load_quantifier(str(config.aligner))
    conflicts = {
        "`keep_bam: true`": config.keep_bam,
        "`counter: htseq`": config.counter == "htseq",
        "a sheet with BAM files": any(run.bam for run in runs),
    }
    if not quantifier.aligns_to_genome and (names := [n for n in conflicts if conflicts[n]]):
        raise InputError(
            f"{quantifier.title} does not align to the genome, so it cannot be combined with "
            f"{' or '.join(names)}. Change that, or choose another `aligner`."
        )


def check_fastq(
    sheet: SampleSheet, runs: Sequence[Run], accepted: Collection[str], errors: ErrorCollector
) -> None:
    """Read the first batch of each run, as the alignment will."""
    runs_by_bases: dict[int, Run] = {}
    runs_by_names: dict[int, Run] = {}
    listed_paths = {path for run in sheet.runs for path in run.fastq}
    for run in runs:
        with (
            errors.collect_errors(_format_row_prefix(sheet, run)),
            closing(read_batches(run.fastq)) as batches,
        ):
            batch = next(batches)
            _warn_about_mate_files(run, listed_paths)
            if run.sample in accepted:
                continue
            check_library_type(batch, run.fastq[0])
            if len(batch) < _COMPARED_READ_COUNT:
                continue
            names = batch.mates[0].list_texts(NAME, _COMPARED_READ_COUNT)
            bases = batch.mates[0].list_texts(BASES, _COMPARED_READ_COUNT)
            original = runs_by_bases.setdefault(hash((run.fastq[0].stat().st_size, *bases)), run)
            same_names = runs_by_names.setdefault(hash(tuple(names)), run)
            if original is not run:
                _report_copy(run, original)
            elif same_names is not run and len(run.fastq) == len(same_names.fastq) == 1:
                _reject_split_mates(run, same_names, names[0])


def check_bams(
    sheet: SampleSheet,
    runs: Sequence[Run],
    feature_ends: Mapping[str, int] | None,
    has_genome: bool,
    accepted: Collection[str],
    errors: ErrorCollector,
) -> None:
    """Compare each file's contigs with the annotation's, and its first records with the others'."""
    # Files with the same contigs are compared with the annotation, and reported, once.
    bams_by_contigs = defaultdict(list)
    runs_by_records: dict[int, Run] = {}
    for run in runs:
        with errors.collect_errors(_format_row_prefix(sheet, run)):
            (path,) = get_run_files(run)
            contigs, records = _read_bam_head(path, has_genome)
            bams_by_contigs[contigs].append(path)
            if len(records) >= _COMPARED_READ_COUNT and run.sample not in accepted:
                original = runs_by_records.setdefault(hash((path.stat().st_size, *records)), run)
                if original is not run:
                    _report_copy(run, original)
    for contigs, (first, *others) in bams_by_contigs.items():
        label = f"{first} (like {len(others)} more BAM files)" if others else str(first)
        with errors.collect_errors():
            if feature_ends is not None:
                compare_contigs(dict(contigs), label, feature_ends)


def describe_missing_file(path: Path) -> str | None:
    try:
        if path.is_file():
            return None
        if path.exists():
            return f"{path} is not a regular file. Give the path of one saved file."
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}."
    if set(path.name) & set("*,;"):
        return (
            f"{path} does not exist. Name one file in a cell, and add a row for each further run."
        )
    return f"{path} does not exist. A relative path starts at the file that gives it."


def _format_row_prefix(sheet: SampleSheet, run: Run) -> str:
    return f"{sheet.label}, row {run.row} (sample {quote_value(run.sample)}): "


def _find_row_errors(run: Run, sheet: SampleSheet, first_rows: dict[object, int]) -> Iterator[str]:
    if run.fastq and run.bam:
        yield "both FASTQ and BAM files are given. Keep the one to start from."
    elif run.counts and not get_run_files(run):
        yield "it has counts, but other rows have reads. Start all samples from the same."
    elif not get_run_files(run) and not run.accession:
        hint = " that is an accession such as SRR1039508" if "run" in sheet.rows else ""
        yield f"it has no fastq_1, bam or run{hint}. Add one, or set `counts` in the config."
    sources: list[tuple[object, object]] = [(run.accession,) * 2] if run.accession else []
    for path in get_run_files(run):
        if error := describe_missing_file(path):
            yield error
        else:
            sources.append((path, path.resolve()))
    for name, identity in sources:
        if (row := first_rows.get(identity)) is None:
            first_rows[identity] = run.row
        elif row == run.row:
            yield f"{name} is listed twice, as both mates. Give the second mates as fastq_2."
        else:
            yield f"{name} is listed twice, here and in row {row}. List each only once."


def _get_second_mate_path(path: Path) -> Path:
    return path.with_name(_FIRST_MATE.sub(r"\g<1>2", path.name, count=1))


def _warn_about_mate_files(run: Run, listed_paths: Collection[Path]) -> None:
    first, last = run.fastq[0], run.fastq[-1]
    if len(run.fastq) == 2 and _get_second_mate_path(last) == first:
        log.warning("Row %d has the second mates in fastq_1, which reverses its strand.", run.row)
    elif (
        len(run.fastq) == 1
        and _get_second_mate_path(first) not in listed_paths
        and _get_second_mate_path(first).exists()
    ):
        log.warning(
            "Row %d is single-end, though %s exists.", run.row, _get_second_mate_path(first)
        )


def _report_copy(run: Run, original: Run) -> None:
    path, original_path = get_run_files(run)[0], get_run_files(original)[0]
    message = f"{path} is a copy of {original_path} in row {original.row}"
    if run.sample == original.sample:
        log.warning("%s, so its reads count twice.", message)
    else:
        raise InputError(
            f"{message}, and would pass for a sample of its own. Give the right file, or list "
            "the sample under accept_samples."
        )


def _reject_split_mates(run: Run, other: Run, read_name: str) -> None:
    one, two = other.fastq[0], run.fastq[0]
    if (
        UNIQUE_NAME.match(read_name)
        or _get_second_mate_path(one) == two
        or _get_second_mate_path(two) == one
    ):
        raise InputError(
            f"{two} has the same read names as {one} in row {other.row}, so they are mates. Put "
            "them in one row, as fastq_1 and fastq_2, or list the sample under accept_samples."
        )


def _read_bam_head(path: Path, has_genome: bool) -> tuple[Contigs, list[object]]:
    """Return the file's contigs, and the names and positions of its first records."""
    without_bases: list[Any] = [b"required_fields=0xf"]  # so that CRAM needs no reference
    verbosity = pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(
            str(path.absolute()), format_options=without_bases, check_sq=False
        ) as alignments:
            contigs = tuple(zip(alignments.references, alignments.lengths, strict=True))
            is_cram = alignments.is_cram
            head = islice(alignments, _COMPARED_READ_COUNT if contigs else 0)
            records: list[object] = [(read.query_name, read.reference_start) for read in head]
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is truncated, or is not a BAM, SAM or CRAM file ({error}). Copy it again."
        ) from None
    finally:
        pysam.set_verbosity(verbosity)
    if not contigs:
        raise InputError(f"{path} names no contigs, so it holds no alignments. Start from FASTQ.")
    if is_cram and not has_genome:
        raise InputError(f"{path} is CRAM, which needs its genome. Set `genome` in the config.")
    return contigs, records
