"""Keys of a start from reads: the reference, alignment and counting."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from reads2de.config.fields import (
    BOOLEAN_TOKENS,
    LOWERCASE,
    Boolean,
    Integer,
    ListOf,
    LocalPath,
    Name,
    Section,
    Source,
    Text,
    declare_key,
)


def _parse_trim_boolean(value: Any) -> Any:
    enabled = BOOLEAN_TOKENS.get(str(value).strip().lower())
    return {True: "always", False: "never", None: value}[enabled]


class ReadsConfig(Section):
    """From reads"""

    genome: Annotated[
        Source | None,
        declare_key(
            "The genome as FASTA, a path or URL. Not needed with index or BAM files.",
            example="genome.fa.gz",
        ),
    ] = None
    annotation: Annotated[
        Source | None,
        declare_key("The genes as GTF or GFF3, a path or URL.", example="genes.gtf.gz"),
    ] = None
    reference: Annotated[
        Text | None,
        declare_key(
            "Instead of genome and annotation: a named reference to download, such as hg19 or "
            "ensembl:mus_musculus:115.",
            example="hg19",
        ),
    ] = None
    aligner: Annotated[
        Name | None,
        declare_key(
            "builtin, which needs no other program, or hisat2, star or salmon.", example="builtin"
        ),
    ] = None
    index: Annotated[
        LocalPath | None,
        declare_key(
            "A prebuilt index for that aligner. Without it, one is built and cached.",
            example="index",
            metavar="PATH",
        ),
    ] = None
    star_index_bases: Annotated[
        Integer | None,
        declare_key(
            "STAR's genomeSAindexNbases. Without it, it follows from the genome's length.",
            example=10,
            ge=1,
            le=18,
        ),
    ] = None
    trim: Annotated[
        Literal["auto", "always", "never"],
        LOWERCASE,
        BeforeValidator(_parse_trim_boolean),
        declare_key("Adapter trimming: auto (where the reads need it), always or never."),
    ] = "auto"
    counter: Annotated[
        Literal["reads2de", "htseq"],
        LOWERCASE,
        declare_key("reads2de, or htseq to count with htseq-count itself."),
    ] = "reads2de"
    keep_bam: Annotated[Boolean, declare_key("Keep the alignments as BAM files.")] = False
    keep_reads: Annotated[Boolean, declare_key("Keep downloaded reads after counting.")] = False
    multiqc: Annotated[Boolean, declare_key("Also run MultiQC, which must be on PATH.")] = False
    accept_samples: Annotated[
        ListOf[Text],
        declare_key(
            "Samples to analyse although they fail the checks of alignment or strandedness.",
            flag="--accept-sample",
            metavar="SAMPLE",
        ),
    ] = ()
