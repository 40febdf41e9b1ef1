"""Find the sequence that an assembly holds twice: alternate contigs and pseudoautosomal regions."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np

from reads2de.annotation.genome import (
    Mask,
    Region,
    get_contig_name,
    read_contigs,
    read_fasta_chunks,
)

_ALTERNATE_NAME = re.compile(
    r"chr[^_]+_\w+_(alt|fix)"  # UCSC
    r"|HLA-[A-Z0-9]+\*[\d:]+[A-Z]?"  # 1000 Genomes
    r"|(CHR_)?(\w+_PATCH\d*|\w+_NOVEL_TEST|ALT_CTG\w+|(HS|MM)CHR(?!UN|\w*(RANDOM|UNLOC))\w+)"  # GRC
    r"|CHR_(HG|MG|WSB_|CAST_|PWK_)\w+"  # Ensembl before release 110
)
_ALTERNATE_DESCRIPTION = re.compile(
    r"alternate locus group|genomic patch of type|(FIX|NOVEL) PATCH"  # NCBI
    r"|rl:(alt-scaffold|fix-patch|novel-patch)"  # NCBI's analysis sets
    r"| dna\w*:.* (HAP|PATCH_FIX|PATCH_NOVEL)\s*$"  # Ensembl
)
_SEX_CHROMOSOME = re.compile(
    r"(?i:chr(?:omosome)?_?)?([XYZW])(?:\s|$)|.* chromosome ([XYZW])(?:,|$)"
)

# The human regions on chrY, one-based, by the lengths of chrX and chrY. In T2T-CHM13v2.0 the two
# chromosomes come from different individuals, so their copies are not identical.
_HUMAN_REGIONS = {
    (155_270_560, 59_373_566): [(10_001, 2_649_520), (59_034_050, 59_363_566)],  # GRCh37
    (156_040_895, 57_227_415): [(10_001, 2_781_479), (56_887_903, 57_217_415)],  # GRCh38
    (154_259_566, 62_460_029): [(1, 2_458_320), (62_122_810, 62_460_029)],  # T2T-CHM13v2.0
}
_PROBE_BASES = 100
_PROBE_OFFSETS = [int(100 * 1.3**power) - 100 for power in range(42)]  # to 4.7 Mb
_MIN_COPY_BASES = 10_000


def find_duplicated_sequence(genome: Path) -> Mask:
    headers: dict[str, str] = {}
    lengths, name = Counter[str](), ""
    for chunk in read_fasta_chunks(genome):
        if isinstance(chunk, str):
            name = get_contig_name(chunk)
            headers[name] = chunk.strip()
        else:
            lengths[name] += len(chunk)
    excluded = [name for name, header in headers.items() if is_alternate_contig(header, headers)]
    if len(excluded) == len(headers):
        excluded = []  # they are copies of nothing here
    primary = {name: headers[name] for name in headers.keys() - excluded}
    regions = _find_pseudoautosomal_regions(genome, primary, lengths)
    return Mask(masked_regions=list(regions), excluded_contigs=excluded)


def is_alternate_contig(header: str, contigs: Container[str]) -> bool:
    """Return whether a contig name or FASTA header denotes an alternate locus or a patch."""
    tokens = header.split()
    # The contigs of a phased assembly also end in _hap1, but have no primary contig beside them.
    suffixed = re.fullmatch(r"([^_]+)_(\w+_)?(alt|fix|hap\d+)", get_contig_name(header))
    return bool(
        any(map(_ALTERNATE_NAME.fullmatch, tokens[:2]))  # GENCODE's second token is GRC's name
        or _ALTERNATE_DESCRIPTION.search(header)
        or (suffixed and suffixed[1] in contigs)
    )


def _find_pseudoautosomal_regions(
    genome: Path, headers: dict[str, str], lengths: Counter[str]
) -> Iterator[Region]:
    names_by_length = {lengths[name]: name for name in headers}
    for (x_length, y_length), bounds in _HUMAN_REGIONS.items():
        if x_length in names_by_length and (y_name := names_by_length.get(y_length)):
            yield from (Region(contig=y_name, start=start, end=end) for start, end in bounds)
            return
    names = {  # the longest contig of each chromosome
        match[1] or match[2]: name
        for name in sorted(headers, key=lambda name: (lengths[name], name))
        if (match := _SEX_CHROMOSOME.match(headers[name]))
    }
    for original, copy in ("XY", "ZW"):
        if original in names and copy in names:
            sequences = dict(read_contigs(genome, (names[original], names[copy])))
            copies = _find_copies(*(sequences.get(names[key], b"") for key in (original, copy)))
            for start, end in copies:
                yield Region(contig=names[copy], start=start + 1, end=end)


def _find_copies(original: bytes, copy: bytes) -> list[tuple[int, int]]:
    """Return the long intervals near the ends of `copy` that are identical in `original`."""
    first, last = len(copy) - len(copy.lstrip(b"N")), len(copy.rstrip(b"N")) - _PROBE_BASES
    min_length = min(_MIN_COPY_BASES, max(len(copy) // 20, 3 * _PROBE_BASES))
    original_bases, copy_bases = np.frombuffer(original, np.uint8), np.frombuffer(copy, np.uint8)
    intervals: list[tuple[int, int]] = []
    for position in (p for offset in _PROBE_OFFSETS for p in (first + offset, last - offset)):
        probe = copy[position : position + _PROBE_BASES]
        is_covered = any(start <= position < end for start, end in intervals)
        if is_covered or not first <= position <= last or b"N" in probe:
            continue
        if (match := original.find(probe)) < 0:
            continue
        left = _count_equal(original_bases[:match][::-1], copy_bases[first:position][::-1])
        right = _count_equal(original_bases[match:], copy_bases[position : last + _PROBE_BASES])
        if left + right >= min_length:
            intervals.append((position - left, position + right))
    return sorted(intervals)


def _count_equal(one: np.ndarray, other: np.ndarray) -> int:
    """Return the length of the common prefix."""
    length = min(len(one), len(other))
    return int(np.append(one[:length] != other[:length], True).argmax())
