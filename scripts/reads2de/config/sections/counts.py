"""Keys of a start from counts, and of the tables that are joined to them."""

from typing import Annotated

from reads2de.config.fields import Section, Source, declare_key


class CountsConfig(Section):
    """From counts"""

    counts: Annotated[
        Source | None,
        declare_key(
            "A count table, or a directory or tar of per-sample files; a path or URL. If it is "
            "set, reads are not used.",
            example="counts.tsv",
        ),
    ] = None


class GeneSettings(Section):
    """Genes"""

    tx2gene: Annotated[
        Source | None,
        declare_key(
            "For transcript-level counts: a table of transcript and gene IDs, or a GTF or GFF3 "
            "file. A study's `annotation` serves if it is not set.",
            example="tx2gene.tsv",
        ),
    ] = None
    symbols: Annotated[
        Source | None,
        declare_key(
            "A table of gene IDs and symbols, for counts that have IDs alone.",
            example="symbols.tsv",
        ),
    ] = None
    published_results: Annotated[
        Source | None,
        declare_key(
            "The authors' table of results or list of genes, to check how far it is reproduced.",
            example="table_s2.xlsx",
        ),
    ] = None
