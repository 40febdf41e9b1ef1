"""The built-in spliced aligner, as a `Quantifier`. docs/builtin-aligner.md gives the algorithm."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from reads2de.quantification.builtin import storage
from reads2de.quantification.interface import (
    PIPELINE_MEMORY_MB,
    IndexJob,
    Quantification,
    RunJob,
    TimeLimit,
)
from reads2de.quantification.methods_text import describe_alignment
lazy from reads2de.quantification.aligners.common import count_bam_chunks
lazy from reads2de.quantification.batch import ReadBatch
lazy from reads2de.quantification.builtin.align import align_batches
lazy from reads2de.quantification.builtin.index import write_index

title = "The built-in aligner"
environment = None
indexes_annotation = True
aligns_to_genome = True
time_limit = TimeLimit(index=10, run=20)  # measured: 0.7, and 0.6 without a BAM file

describe_method = partial(
    describe_alignment, "the built-in spliced aligner of reads2de, version", None
)
validate_index = storage.validate_index


def is_installed() -> bool:
    return True


def get_version() -> str:
    return storage.VERSION


def estimate_index_memory_mb(genome_bases: int) -> int:
    """The packed genome, and the seeds of the passes that are in progress."""
    return 700 + round(0.35e-6 * genome_bases + min(3.2e-6 * genome_bases, 2900))


def estimate_run_memory_mb(genome_bases: int, threads: int) -> int:
    return PIPELINE_MEMORY_MB + estimate_index_disk_mb(genome_bases) + 15 * threads


def estimate_index_disk_mb(genome_bases: int) -> int:
    """The packed genome and the seed entries, plus the buckets, whose number is a power of two."""
    bytes_per_base = 1.53 if genome_bases < 2**33 else 1.78
    bucket_count = 2 ** (genome_bases // storage.BASES_PER_BUCKET).bit_length()
    return 5 + round((bytes_per_base * genome_bases + 4 * bucket_count) / 1e6)


def read_index_contigs(index: Path) -> list[str]:
    return list(storage.read_metadata(index)["contigs"])


def build_index(job: IndexJob) -> None:
    write_index(job.directory, job.genome, job.annotation, job.threads)


def quantify(batches: Iterable[ReadBatch], job: RunJob) -> Quantification:
    is_full = job.bam is not None or job.counter == "htseq"
    chunks = align_batches(batches, job.index, job.threads, is_full)
    return Quantification(count_bam_chunks(chunks, job))
