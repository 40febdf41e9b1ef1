"""Staging input files for an external program, and counting the alignments that it streams."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from reads2de.annotation.genome import write_uncompressed_genome
from reads2de.core.subprocesses import SubprocessGroup
from reads2de.quantification.interface import IndexJob, RunJob
from reads2de.quantification.sorting import get_sort_command
lazy from reads2de.counting.runs import StrandCounts, count_bam_stream, count_run

GENOME_FILE = "genome.fa"


@contextmanager
def stage_genome(job: IndexJob) -> Iterator[dict[str, int]]:
    """Provide GENOME_FILE in `job.directory` during the block, and yield its contig lengths."""
    yield write_uncompressed_genome(job.genome, job.directory / GENOME_FILE, job.annotation)
    (job.directory / GENOME_FILE).unlink()


def create_link(directory: Path, name: str, target: Path) -> str:
    """Link `name` to `target`, for programs that misparse spaces or commas in a path."""
    (directory / name).symlink_to(target.absolute())
    return name


def align_and_count(
    title: str, command: Sequence[str], reads: Iterable[bytes], job: RunJob
) -> StrandCounts:
    """Pipe `reads` to `command`, which writes every fragment as SAM or BAM, mates adjacent."""
    with SubprocessGroup(job.directory) as group:
        aligner = group.start(title, command, reads)
        if job.bam is None:
            return count_run(aligner.stdout, job.annotation, counter=job.counter)
        group.start("samtools", get_sort_command(job.bam, job.threads), aligner)
    # Counting the sorted file also verifies that it is complete.
    return count_run(job.bam, job.annotation, counter=job.counter, threads=job.threads)


def count_bam_chunks(chunks: Iterable[bytes | memoryview], job: RunJob) -> StrandCounts:
    """Count uncompressed BAM with every fragment, mates adjacent, and write `job.bam` if set."""
    if job.bam is None and job.counter != "htseq":
        return count_bam_stream(chunks, job.annotation)
    bam = job.bam or job.directory / "sorted.bam"
    with SubprocessGroup(job.directory) as group:
        group.start("samtools", get_sort_command(bam, job.threads), map(bytes, chunks))
    return count_run(bam, job.annotation, counter=job.counter, threads=job.threads)
