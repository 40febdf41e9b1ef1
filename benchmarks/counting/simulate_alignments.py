"""BAM files like HISAT2's: 100-nt pairs with bases, qualities, splices, tags and multi-mappers.

Each record is computed from its number, so both sort orders are written without sorting a file.
Usage: simulate_alignments.py FOLDER PAIRS GENES
"""

import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import deflate
import numba
import numpy as np
from simulate_genes import CONTIG_BASES, CONTIGS, Transcripts, write_annotation

from reads2de.core.files import write_atomically

READ_BASES = 100
BLOCK_BYTES = 0xFF00
BLOCK_START = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
EOF_MARKER = BLOCK_START + b"\x1b\0\x03" + bytes(9)
BATCH_RECORDS = 50_000
NAME = np.frombuffer(b"K00135:141:HHJ3TBBXX:4:", np.uint8)
QUALITIES = np.array([41, 41, 41, 37, 37, 32, 27, 22, 12], np.uint8)  # a HiSeq 4000's bins
UNALIGNED_TAGS = np.frombuffer(b"YTZUP\0", np.uint8)
TAGS = np.frombuffer(b"ASc\0XNC\0XMC\0XOC\0XGC\0NMC\0YSc\0YTZCP\0MDZ", np.uint8)


class Alignments(NamedTuple):
    """One row per reported alignment of a pair; `locus_count` is 0 for an unaligned pair."""

    read: np.ndarray
    transcript: np.ndarray
    offset: np.ndarray
    length: np.ndarray
    locus_count: np.ndarray
    secondary: np.ndarray


def draw_alignments(transcripts: Transcripts, pairs: int, seed: int) -> Alignments:
    draw = np.random.default_rng(seed)
    locus_count = draw.choice(5, pairs, p=[0.03, 0.91, 0.04, 0.01, 0.01])
    read = np.repeat(np.arange(pairs), np.maximum(locus_count, 1))
    bases = np.add.reduceat(transcripts.ends - transcripts.starts, transcripts.first[:-1])
    selected_indexes = draw.choice(
        len(bases), len(read), p=transcripts.weight / transcripts.weight.sum()
    )
    length = np.clip(
        draw.normal(250, 50, len(read)).astype(int), READ_BASES + 1, bases[selected_indexes]
    )
    offset = draw.integers(bases[selected_indexes] - length + 1)
    return Alignments(
        read, selected_indexes, offset, length, locus_count[read], np.diff(read, prepend=-1) == 0
    )


@numba.njit(nogil=True)
def _hash_integer(number: int) -> int:
    number = (number ^ number >> 31) * 0x2545F4914F6CDD1D
    return (number ^ number >> 29) * 0x2545F4914F6CDD1D >> 24 & 0xFFFFFFFFF


@numba.njit(nogil=True)
def _locate_record(transcripts: Any, alignments: Any, record: int) -> tuple[int, int]:
    """The exon and position at which a record starts. Odd records are the right-hand mates."""
    pair = record >> 1
    offset = alignments.offset[pair] + (record & 1) * (alignments.length[pair] - READ_BASES)
    exon = transcripts.first[alignments.transcript[pair]]
    while offset >= transcripts.ends[exon] - transcripts.starts[exon]:
        offset -= transcripts.ends[exon] - transcripts.starts[exon]
        exon += 1
    return exon, transcripts.starts[exon] + offset


@numba.njit(nogil=True)
def _compute_sort_keys(transcripts: Any, alignments: Any) -> np.ndarray:
    keys = np.full(2 * len(alignments.read), 1 << 60)
    for record in range(len(keys)):
        if alignments.locus_count[record >> 1]:
            contig = transcripts.contig[alignments.transcript[record >> 1]]
            keys[record] = contig << 32 | _locate_record(transcripts, alignments, record)[1]
    return keys


@numba.njit(nogil=True)
def _write_integer(output: np.ndarray, offset: int, number: int, size: int) -> int:
    for byte in range(size):
        output[offset + byte] = number >> 8 * byte & 255
    return offset + size


@numba.njit(nogil=True)
def _write_text(output: np.ndarray, offset: int, text: np.ndarray) -> int:
    for locus in range(len(text)):
        output[offset + locus] = text[locus]
    return offset + len(text)


@numba.njit(nogil=True)
def _write_digits(output: np.ndarray, offset: int, number: int, suffix: str) -> int:
    digits = 1
    while number >= 10**digits:
        digits += 1
    for locus in range(digits):
        output[offset + locus] = ord("0") + number // 10 ** (digits - 1 - locus) % 10
    return _write_integer(output, offset + digits, ord(suffix), 1)


@numba.njit(nogil=True)
def _write_read(output: np.ndarray, offset: int, sites: np.ndarray, seed: int, error: int) -> int:
    """Bases follow from their sites; qualities come in runs, and fall along the read."""
    quality = QUALITIES[0]
    for base in range(READ_BASES):
        code = 1 << (_hash_integer(sites[base]) + (base == error)) % 4
        output[offset + base // 2] = output[offset + base // 2] | code if base % 2 else code << 4
        luck = _hash_integer(seed * READ_BASES + base)
        if luck % 1000 < (100 + 2 * base if quality == QUALITIES[0] else 700):
            quality = QUALITIES[(luck >> 16) % len(QUALITIES)]
        output[offset + READ_BASES // 2 + base] = quality
    return offset + READ_BASES * 3 // 2


@numba.njit(nogil=True)
def _write_tags(
    output: np.ndarray, offset: int, error: int, spliced: bool, minus: bool, locus_count: int
) -> int:
    _write_text(output, offset, TAGS)
    if error < READ_BASES:
        output[offset + 3], output[offset + 11], output[offset + 23] = 256 - 5, 1, 1
        offset = _write_digits(output, offset + len(TAGS), error, "A")
        offset = _write_digits(output, offset, READ_BASES - 1 - error, "\0")
    else:
        offset = _write_digits(output, offset + len(TAGS), READ_BASES, "\0")
    if spliced:
        offset = _write_integer(
            output, offset, 0x415358 | ord("-" if minus else "+") << 24, 4
        )  # XS:A
    return _write_integer(output, offset, 0x43484E | locus_count << 24, 4)  # NH:C


@numba.njit(nogil=True)
def _write_record(
    output: np.ndarray, begin: int, transcripts: Any, alignments: Any, record: int
) -> int:
    pair, right = record >> 1, record & 1
    read, locus_count = alignments.read[pair], alignments.locus_count[pair]
    transcript = alignments.transcript[pair]
    offset = _write_text(output, begin + 36, NAME)
    offset = _write_digits(output, offset, 1101 + read // 100_000, ":")
    offset = _write_digits(output, offset, 1000 + _hash_integer(read) % 30_000, ":")
    cigar = offset = _write_digits(output, offset, 1000 + read % 100_000, "\0")

    exon, position = _locate_record(transcripts, alignments, record)
    mate_position = _locate_record(transcripts, alignments, record ^ 1)[1]
    contig = transcripts.contig[transcript]
    sites = np.arange(READ_BASES) - record * READ_BASES
    written_count, site = 0, position
    while locus_count and written_count < READ_BASES:
        if written_count:
            exon += 1
            offset = _write_integer(output, offset, (transcripts.starts[exon] - site) << 4 | 3, 4)
            site = transcripts.starts[exon]
        length = min(READ_BASES - written_count, transcripts.ends[exon] - site)
        offset = _write_integer(output, offset, length << 4, 4)
        for base in range(length):
            sites[written_count + base] = contig << 32 | site + base
        written_count, site = written_count + length, site + length
    operations = (offset - cigar) // 4

    error = _hash_integer(-record) % (4 * READ_BASES)
    offset = _write_read(output, offset, sites, 2 * read + right, error)
    flag = 0x1 | (0x40 << (right ^ _hash_integer(read) >> 20 & 1))
    span = mate_position - position + (-READ_BASES if right else READ_BASES)
    if locus_count:
        flag |= 0x2 | (0x10 if right else 0x20) | 0x100 * alignments.secondary[pair]
        offset = _write_tags(
            output, offset, error, operations > 1, transcripts.minus[transcript], locus_count
        )
    else:
        flag, contig, position, mate_position, span = flag | 0xC, -1, -1, -1, 0
        offset = _write_text(output, offset, UNALIGNED_TAGS)
    quality = 60 if locus_count == 1 else min(locus_count, 1)
    sizes = (cigar - begin - 36) | quality << 8 | (4681 + (position >> 14)) << 16
    fixed = (offset - begin - 4, contig, position, sizes, operations | flag << 16, READ_BASES)
    for locus, number in enumerate((*fixed, contig, mate_position, span)):
        _write_integer(output, begin + 4 * locus, number, 4)
    return offset


@numba.njit(nogil=True)
def _encode_records(transcripts: Any, alignments: Any, records: np.ndarray) -> tuple[Any, Any]:
    output, ends = np.empty(400 * len(records), np.uint8), np.zeros(len(records) + 1, np.int64)
    for locus, record in enumerate(records):
        ends[locus + 1] = _write_record(output, ends[locus], transcripts, alignments, record)
    return output, ends


def _compress_block(data: Any) -> bytes:
    packed = deflate.deflate_compress(data, 6)
    header = BLOCK_START + struct.pack("<H", len(packed) + 25)
    return header + packed + struct.pack("<II", deflate.crc32(data), len(data))


def write_bam(
    path: Path, order: str, transcripts: Transcripts, alignments: Alignments, records: np.ndarray
) -> None:
    def compress(start: int) -> bytes:
        data, ends = _encode_records(
            transcripts, alignments, records[start : start + BATCH_RECORDS]
        )
        blocks, offset = [], 0
        while offset < ends[-1]:  # as in htslib, a block holds complete records
            end = ends[np.searchsorted(ends, offset + BLOCK_BYTES, "right") - 1]
            blocks.append(_compress_block(data[offset:end]))
            offset = end
        return b"".join(blocks)

    text = f"@HD\tVN:1.6\tSO:{order}\n"
    text += "".join(f"@SQ\tSN:{name}\tLN:{CONTIG_BASES}\n" for name in CONTIGS)
    header = b"BAM\1" + struct.pack(f"<i{len(text)}si", len(text), text.encode(), len(CONTIGS))
    for name in CONTIGS:
        header += struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), CONTIG_BASES)
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("wb") as stream,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        stream.write(_compress_block(header))
        stream.writelines(pool.map(compress, range(0, len(records), BATCH_RECORDS)))
        stream.write(EOF_MARKER)


def write_data(directory: Path, pairs: int, genes: int) -> None:
    with write_atomically(directory / "genes.gtf") as temporary_path:
        transcripts = write_annotation(temporary_path, genes, seed=1)
    alignments = draw_alignments(transcripts, pairs, seed=2)
    keys = _compute_sort_keys(transcripts, alignments)
    write_bam(directory / "name.bam", "unsorted", transcripts, alignments, np.arange(len(keys)))
    by_position = np.argsort(keys, kind="stable")
    write_bam(directory / "pos.bam", "coordinate", transcripts, alignments, by_position)


if __name__ == "__main__":
    write_data(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
