"""Count one sequencing run of a study under all three strandedness values."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from reads2de.annotation.index import INDEX_FILE, FeatureIndex
from reads2de.core.arrays import IntArray
from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting.engine import count_alignments, describe_contig_mismatch
from reads2de.counting.htseq import count_with_htseq
from reads2de.counting.options import CountingOptions
from reads2de.counting.source import convert_to_bam, read_chunks

_STREAM_LABEL = "The aligner's output"


@dataclass(frozen=True)
class StrandCounts:
    """Both arrays have one row for each of STRANDEDNESS_VALUES."""

    gene_counts: IntArray
    unassigned_counts: IntArray  # one column for each Category


def count_run(
    alignments: Path | BinaryIO,
    annotation_directory: Path,
    *,
    counter: str = "reads2de",
    threads: int = 1,
    genome: Path | None = None,
) -> StrandCounts:
    """Count SAM, BAM or CRAM against a prepared annotation, by htseq-count's default rules.

    A file may be in any order; in a pipe, mates must be adjacent. Single and paired reads may mix.
    `genome` is the reference of a CRAM file.
    """
    index = FeatureIndex.load(annotation_directory / INDEX_FILE)
    is_file = isinstance(alignments, Path)
    label = str(alignments) if is_file else _STREAM_LABEL
    with ExitStack() as stack:
        if isinstance(alignments, Path):
            alignments = stack.enter_context(alignments.open("rb"))
        chunks = read_chunks(alignments, label)
        count_bam = partial(_count_chunks, label=label, index=index, order="any")
        if counter == "htseq":
            exons = annotation_directory / "exons.gtf"
            counts = count_with_htseq(chunks, label, exons, threads, genome, not is_file, count_bam)
            return StrandCounts(*counts)
        bam_chunks = stack.enter_context(closing(convert_to_bam(chunks, label, threads, genome)))
        return StrandCounts(*count_bam(bam_chunks))


def count_bam_stream(
    chunks: Iterable[bytes | memoryview], annotation_directory: Path
) -> StrandCounts:
    """Count uncompressed BAM with adjacent mates and one layout, on the calling thread."""
    index = FeatureIndex.load(annotation_directory / INDEX_FILE)
    return StrandCounts(*_count_chunks(iter(chunks), _STREAM_LABEL, index, "name"))


def _count_chunks(
    chunks: Iterator[bytes | memoryview], label: str, index: FeatureIndex, order: str
) -> tuple[IntArray, IntArray]:
    options = CountingOptions(STRANDEDNESS_VALUES, order=order)
    check_contigs = partial(_require_shared_contig, label, index)
    result = count_alignments(chunks, label, index, options, check_contigs)
    return result.counts.astype(np.int64), result.unassigned_counts


def _require_shared_contig(label: str, index: FeatureIndex, contigs: list[str]) -> None:
    if message := describe_contig_mismatch(label, contigs, index):
        raise InputError(message)
