"""Reading a run's FASTQ files in batches, with every record and every pair validated."""

import codecs
import os
import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from io import BufferedIOBase
from itertools import chain, repeat, takewhile, zip_longest
from pathlib import Path
from typing import cast

import numpy as np

from reads2de.core.arrays import BoolArray
from reads2de.core.compression import open_input
from reads2de.core.errors import InputError
from reads2de.quantification import fastq_kernels as kernels
from reads2de.quantification.batch import (
    BASES,
    COLUMN_COUNT,
    MAX_READ_LENGTH,
    NAME,
    PADDING_BYTES,
    QUALITIES,
    ReadBatch,
    Reads,
    make_batch,
)

# Names that identify a fragment: Illumina's, with the cluster's position, and the archives'.
UNIQUE_NAME = re.compile(r"(?:[^:]+:){4}|[SED]RR\d+\.")

_BATCH_READS = 4096  # even, so that interleaved mates stay in one batch
_CHUNK_BYTES = 1 << 18  # parsed while still in the CPU's cache
_MIN_DETECTION_READS = 20
# In a single-end file with numbered reads, at most 20% look like mates (read.11 and read.12).
_MIN_INTERLEAVED_FRACTION = 0.25
_MIN_PREFETCH_THREADS = 3

_NOT_FASTQ = "is truncated or is not FASTQ: record {number:,} "
_COPY_HINT = " Copy or download it again."
_ERROR_MESSAGES = {
    kernels.BAD_HEADER: _NOT_FASTQ + "does not start with '@'." + _COPY_HINT,
    kernels.LONG_HEADER: _NOT_FASTQ + f"has a header over {kernels.MAX_HEADER_BYTES:,} bytes long.",
    kernels.BAD_BASE: _NOT_FASTQ + "has a character that is no base in its sequence." + _COPY_HINT,
    kernels.BAD_SEPARATOR: _NOT_FASTQ + "has no '+' as its third line. Each record must be four "
    "lines; unwrap longer ones with `seqtk seq`.",
    kernels.BAD_QUALITY: _NOT_FASTQ + "does not have one quality for each base." + _COPY_HINT,
    kernels.COLOR_SPACE: "holds color-space (SOLiD) reads, such as record {number:,}, which no "
    "aligner here supports. Align them with another program, and start from BAM files or counts.",
    kernels.LONG_READ: f"holds long reads: record {{number:,}} has over {MAX_READ_LENGTH:,} bases. "
    "Align Nanopore or PacBio reads with a long-read aligner, and start from BAM files or counts.",
}


def read_batches(paths: Sequence[Path], threads: int = 1) -> Generator[ReadBatch]:
    """Yield the fragments of a single-end file, an interleaved file, or two files of mates.

    With enough `threads`, each file is decompressed and parsed ahead on a thread of its own.
    """
    with ExitStack() as stack:
        files: list[Iterator[ReadBatch]] = []
        for path in paths:
            file: Iterator[ReadBatch] = stack.enter_context(closing(_read_file(path)))
            if threads >= _MIN_PREFETCH_THREADS:
                pool = stack.enter_context(ThreadPoolExecutor(1))
                file = takewhile(bool, pool.map(next, repeat(file), repeat(None), buffersize=4))
            files.append(file)
        is_empty = True
        for batch in _pair_files(files, paths) if len(paths) == 2 else _split(files[0], paths[0]):
            kernels.shorten_names(batch.mates[0])
            is_empty = False
            yield batch
    if is_empty:
        raise InputError(f"{paths[0]} holds no reads. Replace it, or remove its row.")


def _read_file(path: Path) -> Generator[ReadBatch]:
    """Yield single-end batches of _BATCH_READS reads, and a last one with the remainder."""
    with open_input(path.absolute(), path) as stream:
        file_size, is_phred64 = path.stat().st_size, None
        for reads in _parse_stream(cast(BufferedIOBase, stream), path):
            if is_phred64 is None:
                is_phred64 = _is_phred64(reads)
            if is_phred64:
                kernels.convert_phred64(reads)
            yield ReadBatch((reads,), os.lseek(stream.fileno(), 0, os.SEEK_CUR) / file_size)


def _parse_stream(stream: BufferedIOBase, path: Path) -> Iterator[Reads]:
    pending: bytes | memoryview = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    capacity, read_count, is_exhausted = 8 * _CHUNK_BYTES, 0, False
    while True:
        reads = Reads(
            np.empty(capacity, np.uint8), np.empty((_BATCH_READS, COLUMN_COUNT), np.int32)
        )
        row, offset, end = 0, 0, len(pending)
        reads.data.data[:end] = pending
        while True:
            status, row, offset = kernels.parse_records(reads, row, offset, end)
            if status == kernels.VALID and is_exhausted and row < _BATCH_READS and offset < end:
                status = kernels.BAD_QUALITY
            if status != kernels.VALID:
                message = _ERROR_MESSAGES[status].format(number=read_count + row + 1)
                raise InputError(f"{path} {message}")
            if row == _BATCH_READS or is_exhausted:
                break
            if offset == end:  # discard blank lines, which could otherwise fill the memory
                offset = end = _get_end_of_records(reads, row)
            if end + _CHUNK_BYTES + PADDING_BYTES > capacity:
                capacity *= 2
                reads = Reads(np.resize(reads.data, capacity), reads.records)
            size = stream.readinto(reads.data.data[end : end + _CHUNK_BYTES])
            if is_exhausted := not size:
                reads.data[end], size = ord("\n"), 1  # the last line may lack its terminator
            end += size
        if not row:
            return
        pending, read_count = reads.data.data[offset:end], read_count + row
        yield reads.select(slice(row))


def _get_end_of_records(reads: Reads, row_count: int) -> int:
    return int(reads.records[row_count - 1, QUALITIES:].sum()) if row_count else 0


def _is_phred64(reads: Reads) -> bool:
    """Detect Illumina 1.0 to 1.7: as Phred+33, the qualities would be 26 to 77, some over 56."""
    histogram = np.zeros(256, np.int64)
    kernels.count_bytes(reads, QUALITIES, 1, histogram)
    # An empty read's placeholder quality must not count.
    histogram[ord("!")] -= np.sum(reads.data[reads.records[:, QUALITIES]] == ord("!"))
    used = np.flatnonzero(histogram)
    return len(used) > 0 and used[0] >= ord(";") and ord("Z") <= used[-1] <= ord("n")


def _split(batches: Iterator[ReadBatch], path: Path) -> Iterator[ReadBatch]:
    """Split one file's batches into mates if they are interleaved."""
    if (head := next(batches, None)) is None:
        return
    batches = chain([head], batches)
    if not _is_interleaved(head.mates[0]):
        yield from _reject_repeated_fragments(batches, head.mates[0].get_text(0, NAME), path)
        return
    for number, batch in enumerate(batches):
        first, second = (batch.mates[0].select(slice(mate, None, 2)) for mate in (0, 1))
        _check_mates(first, second, number * _BATCH_READS // 2, f"The interleaved mates in {path}")
        yield ReadBatch((first, second), batch.progress)


def _is_interleaved(reads: Reads) -> bool:
    """Return whether many reads, at any offset, share a name with exactly one neighbor."""
    matches = np.pad(_match_mates(reads, reads.select(slice(1, None))), 1)
    pair_count = np.sum(matches[1:-1] & ~matches[:-2] & ~matches[2:])
    read_count = len(reads.records)
    return bool(2 * pair_count > _MIN_INTERLEAVED_FRACTION * read_count) and (
        read_count >= _MIN_DETECTION_READS
    )


def _reject_repeated_fragments(
    batches: Iterator[ReadBatch], first_name: str, path: Path
) -> Iterator[ReadBatch]:
    """Search single-end reads for the first read's mate or copy, which would count twice."""
    names = [first_name] if UNIQUE_NAME.match(first_name) else []
    if first_name.endswith("/1") or re.fullmatch(r"[SED]RR\d+\.\d+\.1", first_name):
        names.append(f"{first_name[:-1]}2")
    for number, batch in enumerate(batches):
        for name in names:
            padded_name = np.frombuffer(bytearray(name.encode() + bytes(8)), np.uint8)
            row = kernels.find_name(batch.mates[0], int(number == 0), padded_name, len(name))
            if row >= 0:
                raise InputError(
                    f"{path} has the fragment {first_name!r} twice, as records 1 and "
                    f"{number * _BATCH_READS + row + 1:,}: it is a concatenation of both mates' "
                    "files, or of one file twice. Give the mates as fastq_1 and fastq_2."
                )
        yield batch


def _pair_files(files: Sequence[Iterator[ReadBatch]], paths: Sequence[Path]) -> Iterator[ReadBatch]:
    subject = f"{paths[0]} and {paths[1]}"
    empty = ReadBatch((make_batch(["N"]).mates[0].select(slice(0)),))
    for number, (batch, other) in enumerate(zip_longest(*files, fillvalue=empty)):
        first, second = batch.mates[0], other.mates[0]
        _check_mates(first, second, number * _BATCH_READS, subject)
        if number == 0 and len(batch) >= _MIN_DETECTION_READS and _have_equal_bases(first, second):
            raise InputError(
                f"{subject} hold the same reads. Give the second mates as fastq_2, or leave it "
                "empty for a single-end run."
            )
        yield ReadBatch((first, second), batch.progress)


def _have_equal_bases(first: Reads, second: Reads) -> bool:
    rows = range(len(first.records))
    return all(first.get_text(row, BASES) == second.get_text(row, BASES) for row in rows)


def _match_mates(first: Reads, second: Reads) -> BoolArray:
    matches = np.empty(min(len(first.records), len(second.records)), np.bool_)
    kernels.match_mate_names(first, second, matches)
    return matches


def _check_mates(first: Reads, second: Reads, previous_count: int, subject: str) -> None:
    matches = _match_mates(first, second)
    if not matches.all():
        row = int(matches.argmin())
        raise InputError(
            f"{subject} are not synchronized: pair {previous_count + row + 1:,} is "
            f"{first.get_text(row, NAME)!r} with {second.get_text(row, NAME)!r}. Give the reads as "
            "they were before sorting or filtering, or remove those that have no mate."
        )
    if len(first.records) != len(second.records):
        shorter = "first" if len(first.records) < len(second.records) else "second"
        raise InputError(
            f"{subject} hold unequal numbers of reads: the {shorter} mates end after "
            f"{previous_count + len(matches):,}. Copy or download them again."
        )
