"""Recognize the headers of columns that describe genes. The patterns match normalized headers."""

import re
from collections.abc import Iterable

from reads2de.inputs.headers import normalize_header

ID_HEADER = re.compile(
    r"(ensembl|ens|entrez|ncbi|feature)(gene)?(id)?(version)?|gene(stable)?ids?(version)?|locustag"
    r"|trackingid|ncbigeneformerlyentrezgeneid"
)
GENERIC_ID_HEADER = re.compile(r"genes?|id|feature|name|locus")
SYMBOL_HEADER = re.compile(
    r"(hgnc|mgi|external|ext|associated|approved|official)?(gene)?"
    r"(symbols?|(?<=gene)(short)?names?)|extgene"
)
TRANSCRIPT_HEADER = re.compile(
    r"(ensembl)?(transcript|tx|isoform)(stable)?(id)?(version)?|txname|targetid"
)
MISSING_VALUES = ["NA", "-", "?", "#N/A", "N/A", "NaN", "<NA>", "NULL"]


def find_headers(headers: Iterable[str], *patterns: re.Pattern[str]) -> list[int]:
    """Return the indices of the headers that match the first pattern, then the second and so on."""
    keys = [normalize_header(header) for header in headers]
    return [i for pattern in patterns for i, key in enumerate(keys) if pattern.fullmatch(key)]


def is_gene_header(header: str) -> bool:
    patterns = (ID_HEADER, GENERIC_ID_HEADER, SYMBOL_HEADER, TRANSCRIPT_HEADER)
    return bool(find_headers([header], *patterns))
