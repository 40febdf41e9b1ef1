"""Run pysam's samtools in a subprocess, to convert SAM and CRAM to BAM."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from reads2de.core.compression import open_input
from reads2de.core.errors import InputError
from reads2de.core.subprocesses import SubprocessError, SubprocessGroup

CRAM_MAGIC = b"CRAM"
_CRAM_OPTIONS = ("required_fields=0x9ff", "decode_md=0")  # skip bases and qualities
_PROGRAM = """
import sys, pysam
command = getattr(pysam.samtools, sys.argv[1])
try:
    command(*sys.argv[2:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
sys.stderr.write(command.get_messages())
"""


@contextmanager
def run_samtools_view(
    options: Sequence[str], chunks: Iterator[bytes], label: str, genome: Path | None
) -> Iterator[BinaryIO]:
    """Yield the output of `samtools view`. `genome` is the reference of CRAM input."""
    head = next(chunks)
    format_options = list(_CRAM_OPTIONS) if head.startswith(CRAM_MAGIC) else []
    with ExitStack() as stack:
        if format_options and genome:
            format_options.append(f"reference={stack.enter_context(_stage_genome(genome))}")
        options = [*options, *(f"--input-fmt-option={option}" for option in format_options)]
        arguments = ["view", "--no-PG", *options, "-"]
        yield stack.enter_context(run_samtools(arguments, chain([head], chunks), label))


@contextmanager
def run_samtools(
    arguments: Sequence[str], chunks: Iterator[bytes], label: str
) -> Iterator[BinaryIO]:
    """Feed `chunks`, the content of `label`, to a samtools command, and yield its output."""
    argv = [sys.executable, "-P", "-c", _PROGRAM, *arguments]
    with tempfile.TemporaryDirectory(prefix="reads2de-") as directory:
        try:
            with SubprocessGroup(Path(directory)) as group:
                process = group.start("samtools", argv, chunks)
                yield process.stdout
        except SubprocessError:
            if process.signal_number:
                raise
        log = process.read_log()
    # htslib only warns of a compressed stream that ends between two blocks.
    if process.returncode or any("EOF marker" in line for line in log):
        cause = " ".join(filter(None, log[-5:]))
        raise InputError(f"{label} could not be read to its end as SAM, BAM or CRAM: {cause}")


@contextmanager
def _stage_genome(genome: Path) -> Iterator[Path]:
    """Copy an unindexed genome: htslib cannot read gzip, and writes its index beside the file."""
    if Path(f"{genome}.fai").exists():
        yield genome.absolute()
        return
    with tempfile.TemporaryDirectory(prefix="reads2de-") as directory:
        copy = Path(directory, "genome.fa")
        with open_input(genome, genome) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy
