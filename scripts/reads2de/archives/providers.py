"""Locate a named reference's files at Ensembl or UCSC, with their published checksums."""

import re

from reads2de.archives.hosts import ENSEMBL, ENSEMBL_GENOMES, UCSC
from reads2de.archives.integrity import RemoteFile
from reads2de.archives.references import Ensembl, Ucsc
from reads2de.archives.transfer import fetch_text
from reads2de.core.errors import ToolError

# `toplevel` adds haplotypes and patches, and is the only file where a genome has none.
_ENSEMBL_GENOMES = (r"\.dna\.primary_assembly\.fa\.gz", r"\.dna\.toplevel\.fa\.gz")
_ENSEMBL_ANNOTATIONS = (r"\.[0-9]+\.gtf\.gz",)


def locate_reference(reference: Ensembl | Ucsc, is_genome: bool) -> list[RemoteFile]:
    """Return the file's possible locations, in the order in which to try them."""
    if isinstance(reference, Ensembl):
        return [_locate_at_ensembl(reference, is_genome)]
    directory = f"{UCSC}/{reference.build}/bigZips"
    if not is_genome:
        stems = (f"{reference.build}.{reference.track}", reference.track)  # as in mm39's refGene
        return [RemoteFile(f"{directory}/genes/{stem}.gtf.gz") for stem in stems]
    name = f"{reference.build}.fa.gz"
    listing = fetch_text(f"{directory}/md5sum.txt")
    match = re.search(rf"^([0-9a-f]{{32}})\s+(?:\*|\./)?{re.escape(name)}\s*$", listing, re.M)
    return [RemoteFile(f"{directory}/{name}", f"md5:{match[1]}" if match else None)]


def _locate_at_ensembl(reference: Ensembl, is_genome: bool) -> RemoteFile:
    site = {None: ENSEMBL, "grch37": f"{ENSEMBL}/grch37"}.get(
        reference.division, f"{ENSEMBL_GENOMES}/{reference.division}"
    )
    subdirectory = f"fasta/{reference.species}/dna" if is_genome else f"gtf/{reference.species}"
    directory = f"{site}/release-{reference.release}/{subdirectory}"
    listing = fetch_text(f"{directory}/CHECKSUMS")  # also gives the assembly's name
    for suffix_pattern in _ENSEMBL_GENOMES if is_genome else _ENSEMBL_ANNOTATIONS:
        entries = re.findall(
            rf"^ *([0-9]+) +([0-9]+) +([\w.+-]+{suffix_pattern})\s*$", listing, re.M
        )
        if len(entries) == 1:
            total, blocks, name = entries[0]
            return RemoteFile(f"{directory}/{name}", f"sum:{int(total)} {int(blocks)}")
        if entries:
            break
    raise ToolError(
        f"{directory}/CHECKSUMS lists no unique {'genome' if is_genome else 'annotation'}. "
        "Instead of `reference`, give the URLs of a genome and an annotation."
    )
