"""Keys of the filter, the normalization and the tests."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from reads2de.config.fields import (
    LOWERCASE,
    SPLIT_TOKENS,
    Boolean,
    Integer,
    ListOf,
    Name,
    Number,
    Section,
    Source,
    Text,
    declare_key,
)


def _require_method(methods: tuple[str, ...]) -> tuple[str, ...]:
    if not methods:
        raise ValueError("Name at least one, or remove the line.")
    return methods


def _wrap_single_pair(value: Any) -> Any:
    is_pair = isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value)
    return [value] if is_pair else value


def _require_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("Write each comparison as [condition, versus].")
    return value


class StatisticsSettings(Section):
    """Statistics"""

    max_count_above: Annotated[
        Integer,
        declare_key(
            "A gene passes the max-count filter if its largest count in every condition is "
            "above this; -1 passes all.",
            ge=-1,
            le=10**9,
        ),
    ] = 50
    tested_genes: Annotated[
        Literal["expressed", "max-count"],
        LOWERCASE,
        declare_key(
            "What multide, sseq and contrasts test: all expressed genes, or with max-count only "
            "those that pass that filter, as the published methods always do."
        ),
    ] = "expressed"
    normalization: Annotated[
        Literal["tmm", "median", "total", "quantile", "median-of-ratios"],
        LOWERCASE,
        declare_key("tmm, median, total, quantile or median-of-ratios."),
    ] = "tmm"
    control_genes: Annotated[
        ListOf[Text],
        SPLIT_TOKENS,
        declare_key(
            "Spike-ins or stable genes to normalize by, as IDs or symbols; * matches any text.",
            example=["ERCC-*"],
            metavar="GENE",
        ),
    ] = ()
    within_lane_normalization: Annotated[
        Boolean, declare_key("Correct each sample's bias by GC content and gene length.")
    ] = False
    gene_properties: Annotated[
        Source | None,
        declare_key(
            "A table of gene IDs, gc_fraction and length for that correction. A study from reads "
            "takes them from its genome and annotation.",
            example="genes.tsv",
        ),
    ] = None
    latent_factors: Annotated[
        Boolean,
        declare_key("Estimate unrecorded differences between samples, and remove their effects."),
    ] = True
    dispersion: Annotated[
        Literal["edger", "deseq2"],
        LOWERCASE,
        declare_key("How multiDE's dispersions are estimated: edger or deseq2."),
    ] = "edger"
    methods: Annotated[
        ListOf[Name],
        SPLIT_TOKENS,
        AfterValidator(_require_method),
        declare_key(
            "The tests: multide, sseq, and the published forms multide-2016 and sseq-2013.",
            flag="--method",
        ),
    ] = ("multide", "sseq")
    comparisons: Annotated[
        ListOf[Annotated[tuple[Text, Text], BeforeValidator(_require_pair)]],
        BeforeValidator(_wrap_single_pair),
        declare_key(
            "sSeq's comparisons, each [condition, versus]. Without them, each condition against "
            "the control.",
            example=[["high", "low"]],
            flag="--compare",
            metavar=("LEVEL", "VERSUS"),
        ),
    ] = ()
    pattern_genes: Annotated[
        Integer | None,
        declare_key(
            "The number of top genes from which multide-2016 estimates the shared pattern.",
            example=500,
            ge=1,
            le=10**9,
        ),
    ] = None
    fdr: Annotated[
        Number,
        declare_key("The false discovery rate at which a gene is called significant.", gt=0, lt=1),
    ] = 0.05
