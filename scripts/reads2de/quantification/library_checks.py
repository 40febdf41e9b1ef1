"""Recognizing, from a run's first reads, libraries that would align poorly or be miscounted."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reads2de.core.errors import InputError
from reads2de.quantification.batch import BASES, LENGTH, ReadBatch, Reads

_MAX_BARCODE_LENGTH = 30  # 10x Genomics uses 26 or 28 bases, Drop-seq 20
_MIN_ALIGNABLE_LENGTH = 18
_SAMPLED_READS = 200
_POLY_T, _POLY_T_RANGE = "T" * 12, (8, 60)
_KMER_LENGTH = 20
_MIN_SHARED_KMERS = 20
_OVERRIDE_HINT = "If the reads are right as they are, list the sample under accept_samples."


def check_library_type(batch: ReadBatch, label: object) -> None:
    """Raise InputError, naming `label`, for barcode reads or concatenated mates."""
    lengths = [int(np.median(reads.records[:, LENGTH])) for reads in batch.mates]
    for mate, (reads, length) in enumerate(zip(batch.mates, lengths, strict=True), 1):
        if length < _MIN_ALIGNABLE_LENGTH or length <= min(_MAX_BARCODE_LENGTH, max(lengths) / 1.5):
            reason = f"it has only {length} bases"
        elif mate == 1 and _has_oligo_dt_primer(reads):
            reason = "a poly-T primer follows its first bases"
        else:
            continue
        raise InputError(
            f"{label}: read {mate} looks like a barcode or UMI, not cDNA: {reason}. If the run "
            "is one bulk sample, give only the cDNA read, as fastq_1; demultiplex pooled or "
            f"single-cell runs first. {_OVERRIDE_HINT}"
        )
    if not batch.paired and _has_concatenated_mates(batch.mates[0]):
        raise InputError(
            f"{label}: each read is two mates of {lengths[0] // 2} bases, concatenated. Extract "
            f"the run again with `fasterq-dump --split-files`. {_OVERRIDE_HINT}"
        )


def _has_oligo_dt_primer(reads: Reads) -> bool:
    start, end = _POLY_T_RANGE
    positions = np.array([text.find(_POLY_T) for text in reads.list_texts(BASES, _SAMPLED_READS)])
    return bool(np.mean((positions >= start) & (positions < end)) > 0.5)


def _has_concatenated_mates(reads: Reads) -> bool:
    """Compare k-mers across the reads' midpoint with those just before it.

    Reads of abundant transcripts overlap, so both kinds recur at other positions of other reads,
    unless the midpoint joins two distant sequences.
    """
    lengths = reads.records[:, LENGTH]
    length = int(np.median(lengths))
    middle, k = length // 2, _KMER_LENGTH
    if middle < k + k // 2:
        return False
    starts = reads.records[lengths == length, BASES]
    bases = reads.data[starts[:, None] + np.arange(middle + k // 2)]
    # A failed sequencing cycle near the midpoint must not look like a junction.
    codes = bases[(bases != ord("N")).all(axis=1)] >> 1 & 3
    kmers = sliding_window_view(codes, k, axis=1) @ 4 ** np.arange(k)
    # Only k-mers that start well before both queries count, so that duplicates match neither.
    targets = np.sort(kmers[:, : middle - k - k // 4], axis=None)

    def count_shared(start: int) -> int:
        queries = np.unique(kmers[:, start])
        return int(np.sum(targets.take(np.searchsorted(targets, queries), mode="clip") == queries))

    if not len(targets):
        return False
    before, across = count_shared(middle - k), count_shared(middle - k // 2)
    return before >= _MIN_SHARED_KMERS and across < before / 4
