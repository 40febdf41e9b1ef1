"""Sequencing reads of known origin, raw_sizes from transcripts."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from isal import igzip
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reads2de.core.arrays import IntArray

type ByteArray = NDArray[np.uint8]

BASES = np.frombuffer(b"ACGT", np.uint8)
_COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")
_FORWARD_FRACTIONS = {"no": 0.5, "yes": 0.98, "reverse": 0.02}
# Binned Phred scores (37, 25, 11) in the proportions of recent Illumina instruments.
_QUALITIES = np.frombuffer(b"F" * 236 + b":" * 14 + b"," * 6, np.uint8)
_ERROR_QUALITY = ord(",")
_BLOCK_FRAGMENTS = 50_000
_NAME_DIGITS = 9


@dataclass(frozen=True, kw_only=True)
class Library:
    read_length: int = 100
    fragment_mean: int = 250
    fragment_sd: int = 40
    strandedness: str = "no"
    error_rate: float = 0.003
    unknown_rate: float = 0.0  # fraction of bases that are N
    adapter: bytes = b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC"  # follows a short fragment


def reverse_complement(bases: bytes) -> bytes:
    return bases.translate(_COMPLEMENT)[::-1]


def write_reads(
    paths: Sequence[Path],
    transcripts: Sequence[bytes],
    counts: IntArray,
    library: Library,
    rng: np.random.Generator,
) -> IntArray:
    """Write `counts[i]` fragments of transcript i in random order, to one path per mate.

    Return the transcript of each fragment. The fragment at index i is named read{i + 1}.
    """
    origins = rng.permutation(np.repeat(np.arange(len(transcripts)), counts))
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        written_count = 0
        for mates in _draw_read_blocks(transcripts, origins, library, rng):
            for path, file, bases in zip(paths, files, mates, strict=False):
                text = _format_fastq(bases, written_count, library, rng)
                file.write(igzip.compress(text, 1, mtime=0) if path.suffix == ".gz" else text)
            written_count += len(mates[0])
    return origins


def _draw_read_blocks(
    transcripts: Sequence[bytes], origins: IntArray, library: Library, rng: np.random.Generator
) -> Iterator[list[ByteArray]]:
    sense = b"".join(transcripts)
    both_strands = sense + reverse_complement(sense)
    padded = np.frombuffer(both_strands + b"N" * library.read_length, np.uint8)
    windows = sliding_window_view(padded, library.read_length)
    lengths = np.array([len(transcript) for transcript in transcripts])
    offsets = np.cumsum(lengths) - lengths
    for block_start in range(0, len(origins), _BLOCK_FRAGMENTS):
        origin = origins[block_start : block_start + _BLOCK_FRAGMENTS]
        raw_sizes = rng.normal(library.fragment_mean, library.fragment_sd, len(origin))
        sizes = np.clip(raw_sizes.astype(np.int64), 1, lengths[origin])
        start = offsets[origin] + rng.integers(0, lengths[origin] - sizes + 1)
        ends = np.array([start, len(both_strands) - start - sizes])  # 5' ends on the two strands
        forward = rng.random(len(origin)) < _FORWARD_FRACTIONS[library.strandedness]
        yield [
            _append_adapter(windows[end], sizes, library.adapter)
            for end in np.where(forward, ends, ends[::-1])
        ]


def _append_adapter(bases: ByteArray, sizes: IntArray, adapter: bytes) -> ByteArray:
    length = bases.shape[1]
    padded_adapter = np.frombuffer(adapter.ljust(length, b"A"), np.uint8)
    short = np.flatnonzero(sizes < length)
    offsets = np.arange(length) - sizes[short, None]
    bases[short] = np.where(offsets >= 0, padded_adapter[np.maximum(offsets, 0)], bases[short])
    return bases


def _format_fastq(
    bases: ByteArray, written_count: int, library: Library, rng: np.random.Generator
) -> bytes:
    read_count = len(bases)
    qualities = _QUALITIES[rng.integers(0, len(_QUALITIES), bases.shape, np.uint8)]
    errors = rng.integers(0, bases.size, rng.binomial(bases.size, library.error_rate))
    true_codes = np.searchsorted(BASES, bases.flat[errors])
    bases.flat[errors] = BASES[(true_codes + rng.integers(1, 4, len(errors))) % 4]
    qualities.flat[errors] = _ERROR_QUALITY
    if library.unknown_rate:
        bases[rng.random(bases.shape, np.float32) < library.unknown_rate] = ord("N")
    numbers = np.arange(written_count + 1, written_count + read_count + 1)[:, None]
    digits = (numbers // 10 ** np.arange(_NAME_DIGITS)[::-1] % 10 + ord("0")).astype(np.uint8)

    def repeat_text(text: bytes) -> ByteArray:
        return np.broadcast_to(np.frombuffer(text, np.uint8), (read_count, len(text)))

    prefix, separator, newline = map(repeat_text, (b"@read", b"\n+\n", b"\n"))
    return np.hstack([prefix, digits, newline, bases, separator, qualities, newline]).tobytes()
