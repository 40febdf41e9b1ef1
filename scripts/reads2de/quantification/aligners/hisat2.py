"""HISAT2, with a linear index; the annotation's splice sites are passed at alignment time."""

import math
import shutil
import struct
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from reads2de.core.citations import Reference
from reads2de.core.errors import InputError
from reads2de.core.subprocesses import capture_output, run_subprocess
from reads2de.quantification.aligners.common import GENOME_FILE, align_and_count, stage_genome
from reads2de.quantification.interface import (
    PIPELINE_MEMORY_MB,
    IndexJob,
    InvalidIndexError,
    Quantification,
    RunJob,
    TimeLimit,
)
from reads2de.quantification.methods_text import describe_alignment
lazy from reads2de.quantification.aligners.encoding import encode_tabular
lazy from reads2de.quantification.batch import ReadBatch

title = "HISAT2"
environment = "hisat2.yaml"
indexes_annotation = False
aligns_to_genome = True
time_limit = TimeLimit()

_REFERENCE = Reference(
    "Kim et al. 2019",
    "Kim D, Paggi JM, Park C, Bennett C, Salzberg SL (2019). Graph-based genome alignment and "
    "genotyping with HISAT2 and HISAT-genotype. Nature Biotechnology 37:907-915.",
)
_SUMMARY_FILE = "hisat2.log"
_INDEX_FILE_COUNT = 8
# The `hisat2` wrapper passes its arguments through a shell, so we call its executables directly.
_EXECUTABLE_SUFFIXES = {".ht2": "s", ".ht2l": "l"}

describe_method = partial(describe_alignment, title, _REFERENCE)


def is_installed() -> bool:
    return all(map(shutil.which, ("hisat2-align-s", "hisat2-build")))


def get_version() -> str:
    return capture_output(title, ["hisat2-align-s", "--version"]).splitlines()[0].split()[-1]


def estimate_index_memory_mb(genome_bases: int) -> int:
    return 300 + round(2.4e-6 * genome_bases)


def estimate_run_memory_mb(genome_bases: int, threads: int) -> int:
    return PIPELINE_MEMORY_MB + 50 * threads + round(1.6e-6 * genome_bases)


def estimate_index_disk_mb(genome_bases: int) -> int:
    return 20 + round(2.6e-6 * genome_bases)


def validate_index(index: Path) -> None:
    first = _find_first_file(index)
    files = [Path(f"{_get_prefix(first)}.{n + 1}{first.suffix}") for n in range(_INDEX_FILE_COUNT)]
    if missing := [file.name for file in files if not file.is_file() or not file.stat().st_size]:
        raise InvalidIndexError(title, index, f"is incomplete: it lacks {', '.join(missing)}")
    if truncated := _find_truncated_file(*files[:2]):
        raise InvalidIndexError(title, index, f"is incomplete: {truncated.name} is truncated")


def read_index_contigs(index: Path) -> list[str]:
    names = capture_output(title, _make_command("inspect", "--names", index))
    return [line.split()[0] for line in names.splitlines() if line.strip()]


def build_index(job: IndexJob) -> None:
    command = ["hisat2-build", "--quiet", "-p", str(job.threads), GENOME_FILE, "genome"]
    with stage_genome(job):
        run_subprocess(title, command, job.directory)


def quantify(batches: Iterable[ReadBatch], job: RunJob) -> Quantification:
    command = [
        *_make_command("align", "-x", job.index),
        *("--12", "-", "--threads", str(job.threads)),
        *("--known-splicesite-infile", str(job.annotation.absolute() / "splice_sites.txt")),
        # Splice sites taken from earlier reads would make the result depend on thread timing.
        "--no-temp-splicesite",
        *("--omit-sec-seq", "--new-summary", "--summary-file", _SUMMARY_FILE),
    ]
    counts = align_and_count(title, command, map(encode_tabular, batches), job)
    return Quantification(counts, {_SUMMARY_FILE: job.directory / _SUMMARY_FILE})


def _find_truncated_file(first: Path, second: Path) -> Path | None:
    """HISAT2 loops forever on a truncated second file; it checks the later files itself."""
    offset_format = "I" if first.suffix == ".ht2" else "Q"
    header_format = struct.Struct(f"<2I3{offset_format}3i")
    with first.open("rb") as stream:
        header = stream.read(header_format.size)
        stream.seek(max(header_format.size, first.stat().st_size - 2))
        if stream.read() != b"\n\0":  # terminates the contig names
            return first
    *_, node_count, _, _, sampling_bits = header_format.unpack(header)
    expected_size = 4 + struct.calcsize(offset_format) * math.ceil(node_count / 2**sampling_bits)
    return second if second.stat().st_size < expected_size else None


def _find_first_file(index: Path) -> Path:
    """Resolve an index's directory, prefix or any of its files to its file number 1."""
    prefix = _get_prefix(index) if index.suffix in _EXECUTABLE_SUFFIXES else index
    for suffix in _EXECUTABLE_SUFFIXES:
        if (file := Path(f"{prefix}.1{suffix}")).is_file():
            return file
    files = [
        file
        for suffix in _EXECUTABLE_SUFFIXES
        for file in sorted(prefix.glob(f"*.1{suffix}"))
        if not _get_prefix(file).name.endswith(".rep")
    ]
    if not files:
        raise InvalidIndexError(title, index, "has no file that ends in .1.ht2")
    if len(files) > 1:
        names = ", ".join(_get_prefix(file).name for file in files)
        raise InputError(f"{index} holds several HISAT2 indexes ({names}). Add one to the path.")
    return files[0]


def _get_prefix(file: Path) -> Path:
    return file.with_suffix("").with_suffix("")


def _make_command(task: str, index_option: str, index: Path) -> list[str]:
    first = _find_first_file(index)
    executable = f"hisat2-{task}-{_EXECUTABLE_SUFFIXES[first.suffix]}"
    return [executable, "--wrapper", "basic-0", index_option, str(_get_prefix(first).absolute())]
