"""The sample sheet's reserved columns and their accepted spellings."""

import re
from collections.abc import Collection

FILE_COLUMNS = ("fastq_1", "fastq_2", "bam", "counts")
DESIGN_COLUMNS = ("condition", "subject", "batch")

# If a sheet has several aliases of one column, the first in this order is used.
HEADER_ALIASES = {
    "sample": ("sample", "samples", "samplename", "sampleid", "samplenames", "sampleids"),
    "condition": ("condition", "conditions"),
    "subject": ("subject", "subjects", "subjectid"),
    "batch": ("batch", "batches", "batchid"),
    "fastq_1": ("fastq1", "fq1", "fastqr1", "read1", "reads1", "r1", "fastq"),
    "fastq_2": ("fastq2", "fq2", "fastqr2", "read2", "reads2", "r2"),
    "bam": ("bam", "bamfile", "cram"),
    "run": ("run", "runaccession"),
    "counts": ("counts", "countsfile", "countfile"),
    "counts_column": ("countscolumn", "countcolumn"),
    "strandedness": ("strandedness", "strandness", "stranded"),
}


def normalize_header(header: str) -> str:
    """Remove letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def canonicalize_headers(headers: list[str]) -> list[str]:
    """Replace aliases by the reserved column's name, and keep all other headers."""
    keys = [normalize_header(header) for header in headers]
    names = {}
    for name, aliases in HEADER_ALIASES.items():
        if alias := next((alias for alias in aliases if alias in keys), None):
            names[alias] = name
    return [names.get(key, header) for key, header in zip(keys, headers, strict=True)]


def find_column(name: str, headers: Collection[str]) -> str | None:
    """Return `name` if it is a header, else the only header that differs from it in spelling."""
    if name in headers:
        return name
    keys = {normalize_header(text) for text in (name, *canonicalize_headers([name]))}
    matches = [header for header in headers if normalize_header(header) in keys]
    return matches[0] if len(matches) == 1 else None
