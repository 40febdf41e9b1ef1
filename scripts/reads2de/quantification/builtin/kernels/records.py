"""Encode the selected alignments as BAM records (SAM specification, section 4.2)."""

from typing import Any

import numpy as np

from reads2de.core.intrinsics import store_int32
from reads2de.quantification.batch import BASES, NAME, NAME_LENGTH, QUALITIES
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.layout import (
    CONTIG_SPACING,
    MAX_CIGAR_LENGTH,
    MIN_INTRON_LENGTH,
    NONE,
)
from reads2de.quantification.builtin.kernels.sequence import find_contig

PAIRED, PROPER_PAIR, FIRST_MATE, SECOND_MATE = 0x1, 0x2, 0x40, 0x80
_UNALIGNED, _MATE_UNALIGNED, _REVERSE, _MATE_REVERSE = 0x4, 0x8, 0x10, 0x20
_MATCH, _INSERTION, _DELETION, _INTRON, _SOFT_CLIP = range(5)
_UNIQUE_MAPQ, _MULTI_MAPPED_MAPQ = 60, 1
_FIXED_BYTES, _TAG_BYTES = 36, 11
MAX_OVERHEAD_BYTES = _FIXED_BYTES + 4 * MAX_CIGAR_LENGTH + _TAG_BYTES + 4  # besides name and bases
_NH_TAG, _AS_TAG = (int.from_bytes(tag, "little") for tag in (b"NHC", b"ASi"))
_UNPLACED_BIN = 4680  # htslib computes the bin of an aligned record when it reads it
_FIRST_NAME_LETTER = ord("A")
# BAM's 4-bit codes by [is_reverse, letter & 15], for the letters A, C, G, T and N.
_BASE_CODES = np.full((2, 16), 15, np.uint8)
_BASE_CODES[:, [letter & 15 for letter in b"ACGT"]] = [[1, 2, 4, 8], [8, 4, 2, 1]]


@inline
def _append_operation(read: Any, operation: int, length: int) -> None:
    read.cigar[read.cigar_length] = length << 4 | operation
    read.cigar_length += length > 0


@subroutine
def convert_alignment(genome: Any, read: Any, mate_index: int) -> None:
    """Set the contig, position and CIGAR of the selected alignment, clipped to its contig."""
    read.contig = read.position = NONE
    read.cigar_length = read.is_reverse = 0
    if read.selected == NONE:
        return
    alignment, length = read.alignments[read.selected], read.length
    contig = find_contig(genome, alignment.start)
    contig_start = genome.contig_starts[contig]
    contig_length = genome.contig_starts[contig + 1] - CONTIG_SPACING - contig_start
    is_mirrored, previous_end = alignment.start >= genome.length, 0
    for index in range(alignment.block_count):
        block = alignment.blocks[alignment.block_count - 1 - index if is_mirrored else index]
        diagonal = 2 * genome.length - length - block.diagonal if is_mirrored else block.diagonal
        diagonal -= contig_start
        start = max(length - block.end if is_mirrored else block.start, -diagonal)
        end = min(length - block.start if is_mirrored else block.end, contig_length - diagonal)
        if start >= end:
            continue
        if read.contig == NONE:
            read.contig, read.position = contig, diagonal + start
            read.is_reverse = is_mirrored ^ mate_index
            _append_operation(read, _SOFT_CLIP, start)
        else:
            gap = diagonal + start - read.end
            _append_operation(read, _INSERTION, start - previous_end)
            _append_operation(read, _INTRON if gap >= MIN_INTRON_LENGTH else _DELETION, gap)
        _append_operation(read, _MATCH, end - start)
        read.end, previous_end = diagonal + end, end
    if read.contig != NONE:
        _append_operation(read, _SOFT_CLIP, length - previous_end)


@inline
def _get_template_length(read: Any, mate: Any, flags: int) -> int:
    if not flags & PAIRED or read.contig == NONE or read.contig != mate.contig:
        return 0
    length = max(read.end, mate.end) - min(read.position, mate.position)
    is_leftmost = read.position < mate.position + (flags & FIRST_MATE != 0)
    return length if is_leftmost else -length


@inline
def write_record(
    output: Any, start: int, read: Any, mate: Any, flags: int, mates: Any, row: int, is_full: bool
) -> int:
    """Write a record at `output[start]` and return its end.

    Unless `is_full`, it has no bases or qualities, and a name that only tells neighbours apart.
    """
    is_aligned, is_paired = read.contig != NONE, flags & PAIRED != 0
    flags |= _REVERSE * read.is_reverse | _UNALIGNED * (not is_aligned)
    if is_paired:
        flags |= _MATE_REVERSE * mate.is_reverse | _MATE_UNALIGNED * (mate.contig == NONE)
    # An unaligned read takes the coordinates of its mate.
    placed, placed_mate = (read if is_aligned else mate), (read if mate.contig == NONE else mate)
    quality = is_aligned * (_UNIQUE_MAPQ if read.locus_count == 1 else _MULTI_MAPPED_MAPQ)
    name_length = mates[0].records[row, NAME_LENGTH] + 0 if is_full else 1
    store_int32(output, start + 4, placed.contig)
    store_int32(output, start + 8, placed.position)
    store_int32(output, start + 12, _UNPLACED_BIN << 16 | quality << 8 | name_length + 1)
    store_int32(output, start + 16, flags << 16 | read.cigar_length)
    store_int32(output, start + 20, read.length if is_full else 0)
    store_int32(output, start + 24, placed_mate.contig if is_paired else NONE)
    store_int32(output, start + 28, placed_mate.position if is_paired else NONE)
    store_int32(output, start + 32, _get_template_length(read, mate, flags))
    end = start + _FIXED_BYTES
    store_int32(output, end, _FIRST_NAME_LETTER + (row & 15))
    if is_full:
        for index in range(name_length):
            output[end + index] = mates[0].data[mates[0].records[row, NAME] + index]
        output[end + name_length] = 0
    end += name_length + 1
    for index in range(read.cigar_length):
        store_int32(output, end, read.cigar[index])
        end += 4
    if is_full:
        end = _write_sequence(output, end, read, mates[1 if flags & SECOND_MATE else 0], row)
    if is_aligned:
        store_int32(output, end, min(read.locus_count, 255) << 24 | _NH_TAG)
        store_int32(output, end + 4, _AS_TAG)
        store_int32(output, end + 7, read.length - read.alignments[read.selected].penalty)
        end += _TAG_BYTES
    store_int32(output, start, end - start - 4)
    return end


@subroutine
def _write_sequence(output: Any, start: int, read: Any, fastq: Any, row: int) -> int:
    data, length, is_reverse = fastq.data, read.length, read.is_reverse
    bases, qualities = fastq.records[row, BASES], fastq.records[row, QUALITIES]
    quality_start = start + (length + 1 >> 1)
    for index in range(length):
        source = length - 1 - index if is_reverse else index
        code, target = _BASE_CODES[is_reverse, data[bases + source] & 15], start + (index >> 1)
        output[target] = output[target] | code if index & 1 else code << 4
        output[quality_start + index] = data[qualities + source] - 33
    return quality_start + length
