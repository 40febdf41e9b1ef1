"""Align batches of reads on several threads, as a stream of uncompressed BAM data."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from reads2de.core.threads import map_in_order
from reads2de.quantification.batch import LENGTH, NAME_LENGTH, ReadBatch
from reads2de.quantification.builtin.kernels.batch import align_batch
from reads2de.quantification.builtin.kernels.layout import (
    READ,
    Genome,
    SeedTable,
    compute_contig_starts,
)
from reads2de.quantification.builtin.kernels.pipeline import RING_SIZE
from reads2de.quantification.builtin.kernels.prefetching import allocate_prefetch_queue
from reads2de.quantification.builtin.kernels.records import MAX_OVERHEAD_BYTES
from reads2de.quantification.builtin.storage import VERSION, map_array, read_metadata


def align_batches(
    batches: Iterable[ReadBatch], index: Path, threads: int, is_full: bool
) -> Iterator[bytes | memoryview]:
    """Yield the BAM header, then a record for each read, in input order.

    Unless `is_full`, the records hold only what counting needs.
    """
    metadata = read_metadata(index)
    genome = Genome(
        map_array(index, "planes"),
        metadata["length"],
        compute_contig_starts(metadata["contigs"]),
        map_array(index, "junctions").reshape(-1, 2),
        map_array(index, "junction_bins"),
    )
    buckets, entries = map_array(index, "buckets"), map_array(index, "entries")

    def align_one(batch: ReadBatch) -> memoryview:
        first, last, mate_count = batch.mates[0], batch.mates[-1], len(batch.mates)
        capacity = MAX_OVERHEAD_BYTES * len(batch) * mate_count
        if is_full:
            capacity += mate_count * int(first.records[:, NAME_LENGTH].sum())
            capacity += sum(2 * int(mate.records[:, LENGTH].sum()) for mate in batch.mates)
        output, workspace = np.empty(capacity, np.uint8), np.empty(RING_SIZE, READ)
        queue = allocate_prefetch_queue(entries.nbytes)
        table = SeedTable(buckets, entries, **metadata["table"], prefetch_queue=queue)
        size = align_batch(genome, table, (first, last), mate_count, is_full, workspace, output)
        return output.data[:size]

    yield _encode_header(metadata["contigs"])
    yield from map_in_order(align_one, batches, threads)


def _encode_header(contigs: dict[str, int]) -> bytes:
    def encode_sized(data: bytes) -> bytes:
        return struct.pack("<i", len(data)) + data

    lines = [
        "@HD\tVN:1.6\tSO:unsorted\tGO:query\n",
        *(f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in contigs.items()),
        f"@PG\tID:reads2de\tPN:reads2de\tDS:built-in aligner {VERSION}\n",
    ]
    references = (
        encode_sized(f"{name}\0".encode()) + struct.pack("<i", length)
        for name, length in contigs.items()
    )
    text = encode_sized("".join(lines).encode())
    return b"".join([b"BAM\1", text, struct.pack("<i", len(contigs)), *references])
