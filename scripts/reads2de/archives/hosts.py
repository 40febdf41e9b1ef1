"""Base URLs of the public services, and the environment variables that override them."""

import os

GEO = "https://ftp.ncbi.nlm.nih.gov/geo"
ENA = "https://www.ebi.ac.uk/ena/portal/api"
ENA_FILES = "https://ftp.sra.ebi.ac.uk"
EUTILS = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
SRA_LOCATOR = "https://locate.ncbi.nlm.nih.gov/sdl/2"
SRA_FILES = "https://sra-pub-run-odp.s3.amazonaws.com"
ENSEMBL = "https://ftp.ensembl.org/pub"
ENSEMBL_GENOMES = "https://ftp.ensemblgenomes.ebi.ac.uk/pub"
UCSC = "https://hgdownload.soe.ucsc.edu/goldenPath"
GO_ONTOLOGY = "https://purl.obolibrary.org/obo/go"
GO_ANNOTATIONS = "https://current.geneontology.org/annotations"
GITHUB_FILES = "https://raw.githubusercontent.com"

MIRROR_VARIABLES = {
    GEO: "READS2DE_GEO_URL",
    ENA: "READS2DE_ENA_URL",
    ENA_FILES: "READS2DE_ENA_FILES_URL",
    EUTILS: "READS2DE_EUTILS_URL",
    SRA_LOCATOR: "READS2DE_SRA_LOCATOR_URL",
    SRA_FILES: "READS2DE_SRA_FILES_URL",
    ENSEMBL: "READS2DE_ENSEMBL_URL",
    ENSEMBL_GENOMES: "READS2DE_ENSEMBL_GENOMES_URL",
    UCSC: "READS2DE_UCSC_URL",
    GO_ONTOLOGY: "READS2DE_GO_ONTOLOGY_URL",
    GO_ANNOTATIONS: "READS2DE_GO_ANNOTATIONS_URL",
    GITHUB_FILES: "READS2DE_GITHUB_FILES_URL",
}


def resolve_mirror(url: str) -> str:
    """Return the URL to request. Studies store public URLs, so that they are portable."""
    for base, variable in MIRROR_VARIABLES.items():
        mirror = os.environ.get(variable)
        if mirror and f"{url}/".startswith(f"{base}/"):
            return mirror.rstrip("/") + url.removeprefix(base)
    return url
