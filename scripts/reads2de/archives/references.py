"""Genomes and annotations by name. Nothing here uses the network."""

import re
from dataclasses import dataclass

from reads2de.core.errors import InputError

SCHEME = "reference://"
GENOME, ANNOTATION = "genome.fa.gz", "genes.gtf.gz"

_ENSEMBL = re.compile(
    r"ensembl(?:-(grch37|plants|fungi|metazoa|protists))?:([a-z]+(?:_[a-z0-9]+)+):([0-9]+)"
)
_UCSC = re.compile(
    r"(?:ucsc:)?((?:hg|mm|rn|dm|ce|[a-z]{3}[A-Z][a-z]{2})[0-9]+)"
    r"(?::(ncbiRefSeq|refGene|ensGene|knownGene))?"
)

_VERTEBRATES = (
    "Bos taurus",
    "Canis lupus familiaris",
    "Danio rerio",
    "Equus caballus",
    "Gallus gallus",
    "Homo sapiens",
    "Macaca fascicularis",
    "Macaca mulatta",
    "Mus musculus",
    "Oryctolagus cuniculus",
    "Ovis aries",
    "Pan troglodytes",
    "Rattus norvegicus",
    "Sus scrofa",
    "Xenopus tropicalis",
)
_INVERTEBRATES = ("Caenorhabditis elegans", "Drosophila melanogaster", "Saccharomyces cerevisiae")
_PLANTS = (
    "Arabidopsis thaliana",
    "Glycine max",
    "Oryza sativa",
    "Solanum lycopersicum",
    "Triticum aestivum",
    "Zea mays",
)
_DEFAULT_REFERENCES = {
    **dict.fromkeys(_VERTEBRATES + _INVERTEBRATES, "ensembl:{}:115"),
    **dict.fromkeys(_PLANTS, "ensembl-plants:{}:62"),
    "Schizosaccharomyces pombe": "ensembl-fungi:{}:62",
}


@dataclass(frozen=True)
class Ensembl:
    division: str | None  # None: the main site
    species: str
    release: str


@dataclass(frozen=True)
class Ucsc:
    build: str
    track: str


def parse_reference(name: str) -> Ensembl | Ucsc:
    if match := _ENSEMBL.fullmatch(name):
        return Ensembl(match[1], match[2], match[3])
    if match := _UCSC.fullmatch(name):
        if match[2] == "knownGene":
            raise InputError(
                f"The reference {name!r} cannot be counted by gene: knownGene's gene_id is a "
                f"protein or transcript ID. Use {match[1]} (RefSeq genes) or an Ensembl release."
            )
        return Ucsc(match[1], match[2] or "ncbiRefSeq")
    raise InputError(
        f"The reference {name!r} is not known. Name an Ensembl species and release "
        "(ensembl:homo_sapiens:115, ensembl-plants:arabidopsis_thaliana:62) or a UCSC build "
        "(hg19, mm39), or give a genome and an annotation instead."
    )


def get_reference_sources(name: str) -> tuple[str, str]:
    """Return the URLs of the genome and the annotation, which `fetch_file` resolves."""
    reference = parse_reference(name)
    genome_name = reference.build if isinstance(reference, Ucsc) else name  # shared by all tracks
    return f"{SCHEME}{genome_name}/{GENOME}", f"{SCHEME}{name}/{ANNOTATION}"


def propose_reference(organism: str) -> str | None:
    """Return a pinned Ensembl release for a common species, ignoring the strain."""
    for species, template in _DEFAULT_REFERENCES.items():
        if f"{organism} ".startswith(f"{species} ") and " x " not in organism:
            return template.format(species.lower().replace(" ", "_"))
    return None
