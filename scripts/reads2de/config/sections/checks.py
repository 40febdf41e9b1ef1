"""Keys of the housekeeping check and the gene set tests."""

from typing import Annotated

from reads2de.config.fields import SPLIT_TOKENS, ListOf, Section, Source, Text, declare_key


class CheckSettings(Section):
    """Housekeeping genes and gene sets"""

    organism: Annotated[
        Text | None,
        declare_key(
            "The species, which selects the default housekeeping genes.", example="Homo sapiens"
        ),
    ] = None
    housekeeping: Annotated[
        ListOf[Text] | None,
        SPLIT_TOKENS,
        declare_key(
            "Genes that should not change, as symbols or IDs. Without it, the organism's list.",
            example=["ACTB", "GAPDH", "NONO", "PGK1", "PPIH"],
            metavar="GENE",
        ),
    ] = None
    gene_sets: Annotated[
        ListOf[Source],
        declare_key("GMT files for the enrichment analysis, paths or URLs.", metavar="GMT"),
    ] = ()
    go_ontology: Annotated[
        Source | None,
        declare_key(
            "For GO enrichment: the ontology (OBO), a path or URL.", example="go-basic.obo"
        ),
    ] = None
    go_annotations: Annotated[
        Source | None,
        declare_key(
            "For GO enrichment: the species' annotations (GAF), a path or URL.",
            example="annotations.gaf.gz",
        ),
    ] = None
