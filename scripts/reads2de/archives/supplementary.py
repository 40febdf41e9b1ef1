"""Classify a series' supplementary files by name, before any of them is downloaded."""

import csv
import re
from contextlib import suppress
from urllib.parse import unquote

from reads2de.archives.soft import Series
from reads2de.archives.transfer import UnavailableError, fetch_text
from reads2de.inputs.matching import NORMALIZED_UNIT

_NOT_A_GENE_TABLE = re.compile(
    r"[._](bw|bigwig|wig|bedgraph|bg|bed|bb|bigbed|tdf|\w*peaks?|bam|sam|cram|fa|fasta|fq|fastq"
    r"|gtf|gff3?|vcf|cel|idat|hic|m?cool|pdf|png|tiff?|mtx|h5|h5ad|loom)(\.txt)?(\.(gz|bz2|xz))?$",
    re.IGNORECASE,
)
_RESULT_KEYWORD = re.compile(
    r"(?<![a-z])(de?g|dge|de|diff|differential(ly)?|diffexpr?|deseq|edger|limma|cuffdiff|toptable"
    r"|vs|versus|(log2?)?fc|fold.?changes?|statistics|significant)s?(?![a-z])",
    re.IGNORECASE,
)
_COUNT_KEYWORD = re.compile(r"(?<![a-z])(raw|(read)?counts?)(?![a-z])", re.IGNORECASE)


def get_file_name(url: str) -> str:
    return unquote(url.rpartition("/")[2])


def may_hold_counts(name: str) -> bool:
    if _NOT_A_GENE_TABLE.search(name) or NORMALIZED_UNIT.search(name):
        return False
    return bool(_COUNT_KEYWORD.search(name)) or not _RESULT_KEYWORD.search(name)


def find_result_tables(series: Series) -> list[str]:
    """Return the URLs of files that are named like tables of differential expression."""
    return [
        url
        for url in series.files
        if not _NOT_A_GENE_TABLE.search(name := get_file_name(url))
        and not may_hold_counts(name)
        and _RESULT_KEYWORD.search(name)
    ]


def list_archive_members(series: Series, url: str) -> dict[str, int]:
    """Return the sizes (0 if unknown) of the files in GEO's _RAW.tar; {} for any other file."""
    if not url.endswith("_RAW.tar"):
        return {}
    sizes = {get_file_name(file): 0 for sample in series.samples.values() for file in sample.files}
    with suppress(UnavailableError):
        listing = fetch_text(f"{url.rpartition('/')[0]}/filelist.txt")
        for row in csv.DictReader(listing.splitlines(), delimiter="\t", restval=""):
            if row.get("#Archive/File") == "File" and row.get("Size", "").isdecimal():
                sizes[row["Name"]] = int(row["Size"])
    return sizes
