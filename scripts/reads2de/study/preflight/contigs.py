"""Check that the genome, the annotation, an index and BAM files have the same contigs."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from reads2de.annotation.duplicates import is_alternate_contig
from reads2de.annotation.genome import (
    estimate_genome_size,
    read_contig_lengths,
    read_genome_chunks,
)
from reads2de.core.cache import get_cached_result
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
lazy from reads2de.annotation.genes import read_annotation_contigs

log = logging.getLogger(__name__)

_QUICK_CHECK_BASES = 200_000_000
_MAX_CIRCULAR_OVERHANG = 10_000  # a gene may span the origin of a small, circular sequence
_MAX_CIRCULAR_LENGTH = 15_000_000


def get_annotated_ends(annotation: Path) -> dict[str, int]:
    return get_cached_result(
        "annotation contigs", [annotation], lambda: read_annotation_contigs(annotation)
    )


def check_reference(genome: Path, annotation: Path) -> None:
    """Compare the whole genome with the annotation."""
    _match_contigs(
        _get_contig_lengths(genome), f"the genome {genome}", get_annotated_ends(annotation)
    )


def check_genome_quickly(genome: Path, ends: Mapping[str, int] | None) -> None:
    """Read only the first contigs of a large genome, unless the annotation has none of them."""
    label = f"the genome {genome}"
    if estimate_genome_size(genome) > 2 * _QUICK_CHECK_BASES:
        first = get_cached_result("first contigs", [genome], lambda: _read_first_contigs(genome))
        if first and ends is None:
            return
        normalized = set(map(_normalize_name, first))
        if sampled_ends := {
            name: end for name, end in (ends or {}).items() if _normalize_name(name) in normalized
        }:
            _match_contigs(first, label, sampled_ends)
            return
    contigs = _get_contig_lengths(genome)
    if ends is not None:
        _match_contigs(contigs, label, ends)


def compare_contigs(lengths: Mapping[str, int | None], label: str, ends: Mapping[str, int]) -> None:
    """Check the user's index or BAM file, from which alternate contigs cannot be removed."""
    _match_contigs(lengths, label, ends)
    if alternates := [name for name in lengths if is_alternate_contig(name, lengths)]:
        log.warning(
            "There are alternate contigs in %s (%s). Reads of the genes that they repeat are "
            "multi-mapped and not counted. Give FASTQ files and `genome` to align without them.",
            label,
            format_values(alternates, 3),
        )


def _match_contigs(lengths: Mapping[str, int | None], label: str, ends: Mapping[str, int]) -> None:
    """`lengths` are those of a genome, index or BAM file; `ends` those of the last exons."""
    absent = [name for name in ends if name not in lengths]
    unannotated = {_normalize_name(name): name for name in lengths if name not in ends}
    renamed = [
        name
        for name in absent
        if _normalize_name(name) in unannotated and _normalize_name(name) != "m"
    ]
    unmatched = (
        _compute_length_fraction(absent, ends) > 0.5
        and _compute_length_fraction(unannotated.values(), lengths) > 0.5
    )
    if renamed or unmatched or len(absent) == len(ends):
        counterparts = (
            [unannotated[_normalize_name(name)] for name in renamed]
            or list(unannotated.values())
            or lengths
        )
        raise InputError(
            f"The contigs' names differ: the annotation has {format_values(renamed or absent, 4)}, "
            f"but {label} has {format_values(counterparts, 4)}. Their genes would all count zero. "
            "Take the genome and the annotation from the same provider and assembly."
        )
    for name, end in ends.items():
        length = lengths.get(name)
        if length and end > length + (
            _MAX_CIRCULAR_OVERHANG if length < _MAX_CIRCULAR_LENGTH else 0
        ):
            raise InputError(
                f"The annotation has exons up to base {end:,} of {quote_value(name)}, which in "
                f"{label} is only {length:,} long. They are of different assemblies, or the genome "
                "is truncated. Take both from the same release."
            )
    if absent := [name for name in absent if not is_alternate_contig(name, ends)]:
        log.warning(
            "The annotation's genes on %s count zero: not in %s.", format_values(absent, 4), label
        )


def _get_contig_lengths(genome: Path) -> dict[str, int]:
    return get_cached_result("genome contigs", [genome], lambda: read_contig_lengths(genome))


def _read_first_contigs(genome: Path) -> dict[str, int]:
    lengths: dict[str, int] = {}
    name, total = None, 0
    for chunk in read_genome_chunks(genome):
        if isinstance(chunk, str):
            if total > _QUICK_CHECK_BASES:
                break
            name, lengths[chunk] = chunk, 0
        elif name is None:
            break
        else:
            lengths[name] += len(chunk)
            total += len(chunk)
    return lengths


def _normalize_name(name: str) -> str:
    bare = name.casefold().removeprefix("chr")
    return "m" if bare in ("mt", "mito") else bare


def _compute_length_fraction(names: Collection[str], sizes: Mapping[str, int | None]) -> float:
    total = sum(size or 1 for size in sizes.values())
    return sum(sizes[name] or 1 for name in names) / max(total, 1)
