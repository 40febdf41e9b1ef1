"""The aligner's entry point: a batch of FASTQ records in, BAM records out."""

from typing import Any

from reads2de.core.intrinsics import prefetch
from reads2de.core.jit import kernel
from reads2de.quantification.batch import BASES, COLUMN_COUNT, LENGTH
from reads2de.quantification.builtin.kernels.compiler import WholeProgramCompiler, inline
from reads2de.quantification.builtin.kernels.layout import NONE
from reads2de.quantification.builtin.kernels.pipeline import (
    PIPELINE_DELAY,
    RING_SIZE,
    advance_pipeline,
    get_ring_read,
    start_search,
)
from reads2de.quantification.builtin.kernels.prefetching import queue_prefetch
from reads2de.quantification.builtin.kernels.records import (
    FIRST_MATE,
    PAIRED,
    PROPER_PAIR,
    SECOND_MATE,
    convert_alignment,
    write_record,
)
from reads2de.quantification.builtin.kernels.search import align_pair, align_single
from reads2de.quantification.builtin.kernels.sequence import pack_read

_PREFETCH_ROWS = 6


@inline
def _load_read(fastq: Any, row: int, mate: int, read: Any, queue: Any) -> None:
    data, records = fastq
    pack_read(data, records[row, BASES] + 0, records[row, LENGTH] + 0, mate, read)
    upcoming = records[min(row + _PREFETCH_ROWS, len(records) - 1), BASES]
    prefetch(records, COLUMN_COUNT * (row + 4 * _PREFETCH_ROWS))
    for line in range(3):
        queue_prefetch(queue, data, upcoming + 64 * line)


@kernel(allocates=False, pipeline_class=WholeProgramCompiler)
def align_batch(
    genome: Any, table: Any, mates: Any, mate_count: int, is_full: bool, reads: Any, output: Any
) -> int:
    """Align the first `mate_count` of the two `mates`, and return the bytes written to `output`.

    `reads` is a workspace of RING_SIZE elements.
    """
    read_count, size = len(mates[0].records) * mate_count, 0
    for index in range(-RING_SIZE, read_count + PIPELINE_DELAY):
        read = get_ring_read(reads, index)
        read.length = 0
        if 0 <= index < read_count:
            row, mate = index >> mate_count - 1, index & mate_count - 1
            _load_read(mates[mate], row, mate, read, table.prefetch_queue)
        start_search(table, read)
        if index >= 0:
            advance_pipeline(genome, table, reads, index)
        last_index = index - PIPELINE_DELAY
        if last_index >= 0 and last_index + 1 & mate_count - 1 == 0:
            first = get_ring_read(reads, last_index + 1 - mate_count)
            last, row = get_ring_read(reads, last_index), last_index >> mate_count - 1
            is_proper = False
            if mate_count == 2:
                is_proper = align_pair(genome, table, first, last)
            else:
                align_single(genome, table, first)
            for mate in range(mate_count):
                read = last if mate else first
                convert_alignment(genome, read, mate)
                is_proper &= read.contig != NONE
            for mate in range(mate_count):
                flags = PAIRED | PROPER_PAIR * is_proper | (SECOND_MATE if mate else FIRST_MATE)
                flags *= mate_count == 2
                read, other = (last, first) if mate else (first, last)
                size = write_record(output, size, read, other, flags, mates, row, is_full)
    return size
