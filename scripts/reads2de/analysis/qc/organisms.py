"""Housekeeping and sex marker genes by organism, and detection of a count table's organism."""

from dataclasses import dataclass, field

from reads2de.analysis.gene_names import GeneIndex
from reads2de.analysis.results import AnalysisResults

_MIN_ID_FRACTION = 0.25
# Ensembl's other vertebrates, WormBase and PomBase.
_OTHER_SPECIES_ID_PATTERN = r"ENS[A-Z]{3,}G\d|WBGene\d|SP[ABC][CP]"


@dataclass(frozen=True)
class Organism:
    name: str
    species: str
    id_pattern: str
    housekeeping: dict[str, tuple[str, ...]]  # IDs by symbol; numeric IDs are NCBI Gene IDs
    sex_markers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Xist, then Y genes


ORGANISMS = (
    Organism(
        "human",
        "Homo sapiens",
        r"ENSG\d",
        {
            "ACTB": ("ENSG00000075624", "NM_001101", "60"),
            "GAPDH": ("ENSG00000111640", "NM_002046", "2597"),
            "NONO": ("ENSG00000147140", "NM_007363", "4841"),
            "PGK1": ("ENSG00000102144", "NM_000291", "5230"),
            "PPIH": ("ENSG00000171960", "NM_006347", "10465"),
        },
        {
            "XIST": ("ENSG00000229807", "7503"),
            "DDX3Y": ("ENSG00000067048", "8653"),
            "EIF1AY": ("ENSG00000198692", "9086"),
            "KDM5D": ("ENSG00000012817", "8284"),
            "RPS4Y1": ("ENSG00000129824", "6192"),
        },
    ),
    Organism(
        "mouse",
        "Mus musculus",
        r"ENSMUSG\d",
        {
            "Actb": ("ENSMUSG00000029580", "11461"),
            "Gapdh": ("ENSMUSG00000057666", "14433"),
            "Nono": ("ENSMUSG00000031311", "53610"),
            "Pgk1": ("ENSMUSG00000062070", "18655"),
            "Ppih": ("ENSMUSG00000060288", "66101"),
        },
        {
            "Xist": ("ENSMUSG00000086503", "213742"),
            "Ddx3y": ("ENSMUSG00000069045", "26900"),
            "Eif2s3y": ("ENSMUSG00000069049", "26908"),
            "Kdm5d": ("ENSMUSG00000056673", "20592"),
        },
    ),
    Organism(
        "yeast",
        "Saccharomyces cerevisiae",
        r"Y[A-P][LR]\d{3}[WC]",
        {
            "ACT1": ("YFL039C",),
            "ALG9": ("YNL219C",),
            "TAF10": ("YDR167W",),
            "TFC1": ("YBR123C",),
            "UBC6": ("YER100W",),
        },
    ),
    Organism(
        "fly",
        "Drosophila melanogaster",
        r"FBgn\d",
        {
            "Act42A": ("FBgn0000043",),
            "Act5C": ("FBgn0000042",),
            "alphaTub84B": ("FBgn0003884",),
            "Gapdh2": ("FBgn0001092",),
            "RpL32": ("FBgn0002626",),
        },
    ),
    Organism(
        "arabidopsis",
        "Arabidopsis thaliana",
        r"AT[1-5CM]G\d{5}",
        {
            "ACT2": ("AT3G18780",),
            "PP2AA3": ("AT1G13320",),
            "SAND": ("AT2G28390",),
            "TIP41": ("AT4G34270",),
            "UBC21": ("AT5G25760",),
        },
    ),
)


def detect_organism(results: AnalysisResults, gene_index: GeneIndex) -> Organism | None:
    """Return the configured organism, or else the one that the gene IDs or symbols indicate.

    Returns None for a species that is not in `ORGANISMS`.
    """
    if configured := results.summary["settings"].get("organism"):
        name = configured.replace("_", " ").casefold()
        matches = (
            organism
            for organism in ORGANISMS
            if name == organism.name or name.startswith(organism.species.casefold())
        )
        return next(matches, None)
    sampled_ids = results.counts.index[:: len(results.counts) // 500 + 1]
    for organism in ORGANISMS:
        if sampled_ids.str.match(organism.id_pattern).mean() > _MIN_ID_FRACTION:
            return organism
    if sampled_ids.str.match(_OTHER_SPECIES_ID_PATTERN).mean() > _MIN_ID_FRACTION:
        return None

    def count_matches(organism: Organism) -> int:
        # Letter case is what distinguishes the symbols of related species: ACTB, Actb, actb.
        return sum(
            any(map(gene_index.find_case_sensitive, _list_aliases(symbol, organism, gene_index)))
            for symbol in organism.housekeeping
        )

    best_match = max(ORGANISMS, key=count_matches)
    return best_match if count_matches(best_match) else None


def find_gene_rows(name: str, organism: Organism | None, gene_index: GeneIndex) -> list[int]:
    """Return the rows that match `name`, or the built-in IDs of the organism's gene `name`."""
    aliases = _list_aliases(name, organism, gene_index) if organism else [name]
    return sorted({*gene_index.find_case_insensitive(alias) for alias in aliases})


def _list_aliases(name: str, organism: Organism, gene_index: GeneIndex) -> list[str]:
    aliases = [name]
    for symbol, gene_ids in (organism.housekeeping | organism.sex_markers).items():
        if symbol.casefold() == name.casefold():
            aliases += [gene for gene in gene_ids if gene_index.has_ncbi_ids or not gene.isdigit()]
    return aliases
