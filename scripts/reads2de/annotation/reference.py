"""The record of how a reference was prepared, which the summary and the report state."""

import re
from pathlib import Path
from typing import TypedDict

from reads2de.annotation.genome import Mask, Region
from reads2de.core.compression import open_input

REFERENCE_FILE = "reference.json"

_HEADER_BYTES = 4096
# Ensembl's and RefSeq's header fields, then GENCODE's description.
_ASSEMBLY = re.compile(r"^#!genome-build .*?(\S+)\s*$|^#+description:.* genome \((\S+)\)", re.M)
_RELEASE = re.compile(r"^#!annotation-source (.*\S)|^#+description:.*, (version .*\S)", re.M)
_MAX_TYPES_SHOWN = 6


class ReferenceRecord(TypedDict):
    assembly: str | None
    release: str | None
    masked_regions: list[Region]
    excluded_contigs: list[str]
    excluded_gene_count: int
    skipped_features: dict[str, int]
    notes: list[str]


def build_reference_record(
    annotation: Path, mask: Mask, excluded_gene_count: int, skipped_rows: dict[str, int]
) -> ReferenceRecord:
    with open_input(annotation) as stream:
        header = stream.read(_HEADER_BYTES).decode("utf-8-sig", errors="replace")
    assembly, release = (
        match and (match[1] or match[2])
        for match in (_ASSEMBLY.search(header), _RELEASE.search(header))
    )
    notes = []
    if regions := [f"{r['contig']}:{r['start']:,}-{r['end']:,}" for r in mask["masked_regions"]]:
        notes.append(f"Pseudoautosomal sequence was masked at {' and '.join(regions)}.")
    if count := len(mask["excluded_contigs"]):
        notes.append(f"Alternate and patch contigs ({count:,}) were left out of the genome.")
    if excluded_gene_count:
        notes.append(
            f"Genes annotated only on such duplicated sequence ({excluded_gene_count:,}) were "
            "left out."
        )
    if skipped_rows:
        types = sorted(skipped_rows.items(), key=lambda item: -item[1])
        listed = [f"{count:,} {name}" for name, count in types[:_MAX_TYPES_SHOWN]]
        if other_count := sum(count for _, count in types[_MAX_TYPES_SHOWN:]):
            listed.append(f"{other_count:,} of other types")
        notes.append(f"Annotation rows that were not used for counting: {', '.join(listed)}.")
    return ReferenceRecord(
        assembly=assembly,
        release=release,
        **mask,
        excluded_gene_count=excluded_gene_count,
        skipped_features=skipped_rows,
        notes=notes,
    )
