"""Bit-parallel access to reads and the genome, 64 bases at a time."""

from typing import Any

from reads2de.core.intrinsics import (
    count_bits,
    find_highest_bit,
    find_lowest_bit,
    match_lanes,
    prefetch,
    reverse_bits,
    select,
    shift_pair,
)
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.layout import (
    CONTIG_SPACING,
    KEY_BITS,
    MISMATCH,
    NONE,
    PYRIMIDINE,
    SEED_LENGTH,
    STRONG,
    UNKNOWN,
)

WORD_LENGTH = 12  # of the exact matches that `find_word` searches
_C, _G, _T, _N = b"CGTN"
_SEED_MASK = (1 << SEED_LENGTH) - 1
_KEY_MULTIPLIER = 0x9E3779B97  # odd, so the hash is a bijection on KEY_BITS bits


@inline
def make_mask(bit_count: int) -> int:
    """Return a word whose lowest `bit_count` >= 0 bits are set."""
    return -1 if bit_count >= 64 else (1 << bit_count) - 1


@inline
def mirror_position(genome: Any, position: int) -> int:
    return 2 * genome.length - 1 - position


@inline
def get_forward_position(genome: Any, position: int) -> int:
    return min(position, mirror_position(genome, position))


@inline
def get_span_start(genome: Any, position: int, length: int) -> int:
    """Return the least forward position of the `length` bases from `position`."""
    return select(position < genome.length, position, 2 * genome.length - position - length)


@inline
def _load_forward_planes(genome: Any, position: int) -> tuple[int, int]:
    planes, word = genome.planes, 2 * (position >> 6)
    strong = shift_pair(planes[word + 2], planes[word], position)
    return strong, shift_pair(planes[word + 3], planes[word + 1], position)


@inline
def load_genome_planes(genome: Any, position: int) -> tuple[int, int]:
    """Return the STRONG and PYRIMIDINE bits of the 64 bases from `position`."""
    strong, pyrimidine = _load_forward_planes(genome, get_span_start(genome, position, 64))
    if position >= genome.length:
        return reverse_bits(strong), ~reverse_bits(pyrimidine)
    return strong, pyrimidine


@inline
def load_read_plane(read: Any, side: int, plane: int, offset: int) -> int:
    """Return the bits of the 64 bases from `offset` >= -64. Those outside the read are garbage."""
    planes, word = read.planes, shift_pair(0, offset + 64, 6)
    return shift_pair(planes[word + 1, side, plane], planes[word, side, plane], offset)


@inline
def pack_read(data: Any, start: int, length: int, side: int, read: Any) -> None:
    """Store the bases `data[start : start + length]` as `side`, and their mirror as the other."""
    read.length = length
    planes, word_count = read.planes, length + 63 >> 6
    for word in range(word_count):
        offset = start + 64 * word
        cytosines = match_lanes(data, offset, _C)
        planes[word + 1, side, STRONG] = cytosines | match_lanes(data, offset, _G)
        planes[word + 1, side, PYRIMIDINE] = cytosines | match_lanes(data, offset, _T)
        planes[word + 1, side, UNKNOWN] = match_lanes(data, offset, _N)
    for plane in range(3):
        mirror_read_plane(read, side, plane)


@inline
def mirror_read_plane(read: Any, side: int, plane: int) -> None:
    """Derive the other side's plane from that of `side`."""
    length, offset = read.length, 0
    while offset < length:
        bits = reverse_bits(load_read_plane(read, side, plane, length - offset - 64))
        read.planes[(offset >> 6) + 1, 1 - side, plane] = ~bits if plane == PYRIMIDINE else bits
        offset += 64


@inline
def find_mismatches(genome: Any, read: Any, side: int, diagonal: int, start: int, end: int) -> int:
    """Return a bit for each mismatch among the first 64 offsets of [start, end)."""
    is_reverse = diagonal >= genome.length
    origin = get_span_start(genome, diagonal, read.length)
    offset = select(is_reverse, read.length - 64 - start, start)
    mismatches = _find_forward_mismatches(genome, read, side ^ is_reverse, origin, offset)
    return select(is_reverse, reverse_bits(mismatches), mismatches) & make_mask(end - start)


@inline
def _find_forward_mismatches(genome: Any, read: Any, side: int, origin: int, offset: int) -> int:
    """Return a bit for each of 64 offsets, on the forward diagonal `origin`."""
    strong, pyrimidine = _load_forward_planes(genome, origin + offset)
    strong ^= load_read_plane(read, side, STRONG, offset)
    pyrimidine ^= load_read_plane(read, side, PYRIMIDINE, offset)
    return strong | pyrimidine | load_read_plane(read, side, UNKNOWN, offset)


@inline
def count_mismatches(genome: Any, read: Any, side: int, diagonal: int, start: int, end: int) -> int:
    """Compare on the forward strand, where no bits have to be reversed."""
    is_reverse, count = diagonal >= genome.length, 0
    origin = get_span_start(genome, diagonal, read.length)
    offset, remaining = select(is_reverse, read.length - end, start), end - start
    while remaining > 0:
        mismatches = _find_forward_mismatches(genome, read, side ^ is_reverse, origin, offset)
        count += count_bits(mismatches & make_mask(remaining))
        offset, remaining = offset + 64, remaining - 64
    return count


@inline
def compare_diagonal(genome: Any, read: Any, diagonal: int) -> int:
    """Set the MISMATCH plane of the side that lies on the forward strand, and count its bits."""
    side, origin = int(diagonal >= genome.length), get_span_start(genome, diagonal, read.length)
    count = offset = 0
    while offset < read.length:
        mismatches = _find_forward_mismatches(genome, read, side, origin, offset)
        mismatches &= make_mask(read.length - offset)
        read.planes[(offset >> 6) + 1, side, MISMATCH] = mismatches
        count, offset = count + count_bits(mismatches), offset + 64
    return count


@subroutine
def find_word(genome: Any, read: Any, side: int, offset: int, start: int, end: int) -> int:
    """Return the first position in [start, end) that matches the word at `offset`, or NONE."""
    # On the reverse strand, the word's reverse complement is searched from right to left.
    is_reverse, step = start >= genome.length, 64 - WORD_LENGTH
    offset = select(is_reverse, read.length - WORD_LENGTH - offset, offset)
    word_strong = load_read_plane(read, side ^ is_reverse, STRONG, offset)
    word_pyrimidine = load_read_plane(read, side ^ is_reverse, PYRIMIDINE, offset)
    first = get_span_start(genome, start, end - start)
    for position in range(first, first + end - start + 256, 256):  # a cache line at a time
        prefetch(genome.planes, position >> 5)
    window, stride = get_span_start(genome, start, 63), select(is_reverse, -step, step)
    while start < end:
        strong, pyrimidine = _load_forward_planes(genome, window)
        matches = make_mask(step)
        for base in range(WORD_LENGTH):
            matches &= (strong >> base) ^ ((word_strong >> base & 1) - 1)
            matches &= (pyrimidine >> base) ^ ((word_pyrimidine >> base & 1) - 1)
            if base == 5 and not matches:
                break
        if matches:
            start += (
                step - 1 - find_highest_bit(matches) if is_reverse else find_lowest_bit(matches)
            )
            return start if start < end else NONE
        start, window = start + step, window + stride
    return NONE


@inline
def select_seeds(pyrimidines: int, next_pyrimidines: int) -> int:
    """Return a bit for each of 64 offsets at which a seed starts, given two PYRIMIDINE words.

    A seed has a purine and then a pyrimidine at its centre. This rule is the same on both strands
    and ignores the seed's context, so a mismatch affects only the seeds that contain it.
    """
    before = shift_pair(next_pyrimidines, pyrimidines, SEED_LENGTH // 2 - 1)
    return ~before & shift_pair(next_pyrimidines, pyrimidines, SEED_LENGTH // 2)


@inline
def compute_seed_key(strong: int, pyrimidine: int) -> tuple[int, bool]:
    """Return the hash of the canonical form of a seed, and whether the seed is that form."""
    forward = (strong & _SEED_MASK) << SEED_LENGTH | pyrimidine & _SEED_MASK
    mirrored = shift_pair(0, reverse_bits(forward), 64 - KEY_BITS)
    reverse = (mirrored & _SEED_MASK) << SEED_LENGTH | (mirrored >> SEED_LENGTH) ^ _SEED_MASK
    code = min(forward, reverse)
    return (code ^ code >> SEED_LENGTH) * _KEY_MULTIPLIER & make_mask(KEY_BITS), forward <= reverse


@inline
def find_contig(genome: Any, position: int) -> int:
    """Return the contig nearest to `position`, which may be on either strand."""
    target = get_forward_position(genome, position) + CONTIG_SPACING // 2
    contig, count = 0, genome.contig_starts.size - 1
    while count > 1:
        half = count >> 1
        contig += half if genome.contig_starts[contig + half] <= target else 0
        count -= half
    return contig


@subroutine
def is_within_contig(genome: Any, start: int, end: int) -> bool:
    """Return whether the positions `start` and `end` are on one strand of one contig."""
    contig = find_contig(genome, start)
    contig_end = genome.contig_starts[contig + 1] - CONTIG_SPACING
    if (start < genome.length) != (end < genome.length):
        return False
    return genome.contig_starts[contig] <= get_forward_position(genome, end) < contig_end
