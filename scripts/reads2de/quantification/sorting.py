"""Sorting and indexing an alignment stream. Run as a module, it sorts stdin."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import pysam

_SORT_MEMORY_MB = 500
_MAX_BAI_CONTIG_LENGTH = 1 << 29


@contextmanager
def write_bam_atomically(bam: Path) -> Iterator[Path]:
    """Yield a temporary path; that file and its index are moved to `bam` if the block succeeds."""
    directory = bam.absolute().with_name(f".partial-{bam.name}")
    shutil.rmtree(directory, ignore_errors=True)  # left by a killed job
    directory.mkdir(parents=True)
    try:
        temporary_path = directory / "sorted.bam"
        yield temporary_path
        for index in directory.glob("sorted.bam.???"):
            index.replace(f"{bam}{index.suffix}")
        temporary_path.replace(bam)
    finally:
        shutil.rmtree(directory)


def get_sort_command(bam: Path, threads: int) -> list[str]:
    return [sys.executable, "-m", __name__, str(bam), str(threads)]


def _sort_stdin(bam: Path, threads: int) -> None:
    os.chdir(bam.parent)  # htslib interprets sequences such as ##idx## in a path
    workers = ("-@", str(threads - 1))
    try:
        memory = f"{max(1, _SORT_MEMORY_MB // threads)}M"
        pysam.sort(*workers, "-m", memory, "--no-PG", "-o", bam.name, "-", catch_stdout=False)
        with pysam.AlignmentFile(bam.name) as alignments:
            index_format = "-c" if max(alignments.lengths) > _MAX_BAI_CONTIG_LENGTH else "-b"
        pysam.index(*workers, index_format, bam.name, catch_stdout=False)
    except (pysam.SamtoolsError, OSError) as error:
        message = getattr(error, "value", str(error)).split("stderr=")[-1]
        sys.exit(f"Could not write the BAM file in {bam.parent.parent}: {message}")


if __name__ == "__main__":
    _sort_stdin(Path(sys.argv[1]), int(sys.argv[2]))
