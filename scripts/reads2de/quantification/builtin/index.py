"""Build the index: the packed genome, the annotated introns and the seed table."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain
from pathlib import Path

import numpy as np
import polars as pl

from reads2de.annotation.genome import read_contig_lengths, read_genome_chunks
from reads2de.core.arrays import IntArray
from reads2de.core.errors import InputError
from reads2de.quantification.builtin.kernels.indexing import (
    PARTITION_BITS,
    SUFFIX_BITS,
    list_junction_seeds,
    scatter_genome_seeds,
)
from reads2de.quantification.builtin.kernels.layout import (
    CONTIG_SPACING,
    GENOME_PADDING,
    JUNCTION_BIN_BITS,
    JUNCTION_FLAG_BITS,
    KEY_BITS,
    SEED_LENGTH,
    compute_contig_starts,
)
from reads2de.quantification.builtin.storage import (
    BASES_PER_BUCKET,
    map_array,
    open_array,
    write_metadata,
)

_MAX_GENOME_LENGTH = 16_000_000_000  # bucket offsets have 32 bits, and a quarter of bases are seeds
_MAX_CONTIG_LENGTH = 2**31 - 1  # BAM's limit
_MIN_ANNOTATED_INTRON = 5  # shorter gaps correct frameshifts, and are not spliced
_MIN_FINGERPRINT_BITS = 6
_PARTITION_COUNT = 1 << PARTITION_BITS
_PASS_SEED_COUNT = 100_000_000  # that one scan of the genome collects, at 8 bytes each
_MAX_THREADS = 2  # each holds a pass in memory
_GTF_COLUMNS = ("contig", "source", "type", "start", "end", "score", "strand", "frame", "ids")
# Bit 0 is STRONG and bit 1 PYRIMIDINE; 4 marks filler.
_FILLER = 4
_BASE_CODES = bytes(
    {"A": 0, "G": 1, "T": 2, "U": 2, "C": 3}.get(chr(letter).upper(), _FILLER)
    for letter in range(256)
)


def write_index(directory: Path, genome: Path, annotation: Path, threads: int) -> None:
    contigs = read_contig_lengths(genome, annotation)
    starts = compute_contig_starts(contigs)
    length = -(-(int(starts[-1]) + GENOME_PADDING) // 64) * 64
    _check_limit(genome, "total length", length, _MAX_GENOME_LENGTH)
    _check_limit(genome, "longest sequence", max(contigs.values()), _MAX_CONTIG_LENGTH)
    with open_array(directory, "planes") as append_planes:
        for planes in _pack_bases(
            _read_padded_genome(genome, annotation, length - int(starts[-1]))
        ):
            append_planes(planes)
    exons = _read_exons(annotation, contigs, starts)
    _write_junctions(directory, exons, length)
    table = _write_seed_table(directory, exons, length, threads)
    write_metadata(directory, {"length": length, "table": table, "contigs": contigs})


def _check_limit(genome: Path, quantity: str, base_count: int, limit: int) -> None:
    if base_count > limit:
        raise InputError(
            f"The {quantity} of {genome} is {base_count:,} bases; the built-in aligner's limit "
            f"is {limit:,}. Set `aligner` to hisat2 or star."
        )


def _read_padded_genome(genome: Path, annotation: Path, padding: int) -> Iterator[bytes]:
    """Yield the concatenated contigs, with N as filler."""
    yield b"N" * (GENOME_PADDING - CONTIG_SPACING)
    for chunk in read_genome_chunks(genome, annotation):
        yield b"N" * CONTIG_SPACING if isinstance(chunk, str) else chunk
    yield b"N" * (CONTIG_SPACING + padding + 64)  # kernels load the word after a position's


def _pack_bases(chunks: Iterator[bytes]) -> Iterator[IntArray]:
    """Yield the planes. Filler becomes random purines, which have no seeds and match by chance."""
    rng, pending = np.random.default_rng(0), b""
    for chunk in chain(chunks, [None]):
        pending += chunk or b""
        if chunk is None or len(pending) >= 1 << 16:
            size = len(pending) & -64
            codes = np.frombuffer(pending[:size].translate(_BASE_CODES), np.uint8)
            strong, pyrimidine, filler = (
                np.packbits(codes & bit, bitorder="little").view("<i8") for bit in (1, 2, _FILLER)
            )
            strong |= filler & rng.bit_generator.random_raw(len(filler)).view(np.int64)
            yield np.column_stack([strong, pyrimidine])
            pending = pending[size:]


def _read_exons(annotation: Path, contigs: dict[str, int], starts: IntArray) -> IntArray:
    """Return rows of (start, end, whether an intron joins the exon to the previous row)."""
    with (annotation / "exons.gtf").open("rb") as stream:
        exons = pl.read_csv(
            stream,
            separator="\t",
            has_header=False,
            quote_char=None,
            infer_schema=False,
            new_columns=_GTF_COLUMNS,
        )
    bounds = pl.DataFrame(
        {"contig": list(contigs), "length": list(contigs.values()), "offset": starts[:-1]}
    )
    start, end, transcript = pl.col("start"), pl.col("end"), pl.col("ids")
    has_intron = (transcript == transcript.shift()) & (start - end.shift() >= _MIN_ANNOTATED_INTRON)
    rows = (
        exons.join(bounds, on="contig", maintain_order="left")
        .with_columns(start.cast(pl.Int64) - 1, end.cast(pl.Int64))
        .filter((start >= 0) & (start < end) & (end <= pl.col("length")))
        .select(start + pl.col("offset"), end + pl.col("offset"), has_intron.fill_null(False))
    )
    return np.array(rows.cast(pl.Int64).to_numpy(), np.int64, order="C")


def _write_junctions(directory: Path, exons: IntArray, length: int) -> None:
    rows = np.flatnonzero(exons[:, 2])
    introns = np.column_stack([exons[rows - 1, 1], exons[rows, 0]])
    junctions = _sort_unique_rows(np.concatenate([introns, introns[:, ::-1], [[length, 0]]]))
    bin_starts = np.arange((length >> JUNCTION_BIN_BITS) + 2) << JUNCTION_BIN_BITS
    sites = junctions[:-1, 0]
    bins = np.searchsorted(sites, bin_starts)
    flags = 1 << 32 + (sites >> JUNCTION_FLAG_BITS) % 32
    np.bitwise_or.at(bins, sites >> JUNCTION_BIN_BITS, flags)
    for name, array in (("junctions", junctions), ("junction_bins", bins)):
        with open_array(directory, name) as append_array:
            append_array(array)


def _sort_unique_rows(rows: IntArray) -> IntArray:
    return pl.DataFrame(rows, orient="row").unique().sort(pl.all()).to_numpy()


def _choose_table_layout(length: int) -> dict[str, int]:
    position_bits = (2 * length).bit_length()
    entry_bytes = max(5, -(-(position_bits + _MIN_FINGERPRINT_BITS) // 8))
    bucket_bits = (length // BASES_PER_BUCKET).bit_length()
    fingerprint_bits = min(8 * entry_bytes - position_bits, KEY_BITS - bucket_bits)
    return {
        "entry_bytes": entry_bytes,
        "position_bits": position_bits,
        "fingerprint_bits": fingerprint_bits,
        "key_shift": KEY_BITS - bucket_bits - fingerprint_bits,
    }


def _write_seed_table(
    directory: Path, exons: IntArray, length: int, threads: int
) -> dict[str, int]:
    """Sort the seeds by key in several passes over the genome, which bounds the memory."""
    layout, planes = _choose_table_layout(length), map_array(directory, "planes")
    position_bits = layout["position_bits"]
    seeds = np.empty((SEED_LENGTH // 2 * int(exons[:, 2].sum()), 2), np.int64)
    count = list_junction_seeds(planes, length, exons, np.empty(SEED_LENGTH, np.int64), seeds)
    keys, positions = _sort_unique_rows(seeds[:count]).T
    junction_seeds = np.split(
        keys % (1 << SUFFIX_BITS) << position_bits | positions,
        np.searchsorted(keys >> SUFFIX_BITS, np.arange(1, _PARTITION_COUNT)),
    )
    scatter = partial(scatter_genome_seeds, planes, length)
    sizes = np.zeros(_PARTITION_COUNT, np.int64)
    scatter(0, _PARTITION_COUNT, position_bits, sizes, np.empty(0, np.int64))

    def build_partitions(partitions: tuple[int, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
        first, end = partitions[0], partitions[-1] + 1
        cursors = np.cumsum(sizes) - sizes - sizes[:first].sum()
        values = np.empty(sizes[first:end].sum(), np.int64)
        scatter(first, end, position_bits, cursors, values)
        return [
            _encode_partition(np.concatenate([genomic, junction_seeds[partition]]), **layout)
            for partition, genomic in zip(
                partitions, np.split(values, cursors[first : end - 1]), strict=True
            )
        ]

    threads = min(threads, _MAX_THREADS)
    pass_count = threads * (1 + int(sizes.sum()) // (threads * _PASS_SEED_COUNT))
    passes = batched(range(_PARTITION_COUNT), -(-_PARTITION_COUNT // pass_count), strict=False)
    entry_count = 0
    with (
        ThreadPoolExecutor(threads) as pool,
        open_array(directory, "buckets") as append_buckets,
        open_array(directory, "entries") as append_entries,
    ):
        for results in pool.map(build_partitions, passes, buffersize=threads):
            while results:  # release each partition once it is written
                bucket_sizes, entries = results.pop(0)
                append_buckets(entry_count + np.cumsum(bucket_sizes) - bucket_sizes)
                append_entries(entries)
                entry_count += len(entries)
        _check_limit(directory, "seed count", entry_count, 2**32 - 1)
        append_buckets(np.array([entry_count]))
        append_entries(np.zeros(128))  # kernels load whole words past the end
    return layout


def _encode_partition(
    values: IntArray, entry_bytes: int, position_bits: int, fingerprint_bits: int, key_shift: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sizes of a partition's buckets, and a row of bytes for each of its entries."""
    keys, positions = values >> (position_bits + key_shift), values & ((1 << position_bits) - 1)
    values = keys << position_bits | positions
    values.sort()
    values = values[np.diff(values, prepend=-1) != 0]
    entry_bits = position_bits + fingerprint_bits
    bucket_count = 1 << SUFFIX_BITS - key_shift - fingerprint_bits
    bucket_sizes = np.bincount(values >> entry_bits, minlength=bucket_count).astype(np.int32)
    entries = (values & (1 << entry_bits) - 1).view(np.uint8).reshape(-1, 8)[:, :entry_bytes]
    return bucket_sizes, entries.copy()
