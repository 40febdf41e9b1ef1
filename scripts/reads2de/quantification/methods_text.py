"""The methods sentences on alignment and counting."""

from collections.abc import Mapping
from typing import Any

from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.quantification.registry import load_quantifier

_HTSEQ = Reference(
    "Anders et al. 2015",
    "Anders S, Pyl PT, Huber W (2015). HTSeq: a Python framework to work with high-throughput "
    "sequencing data. Bioinformatics 31:166-169.",
)
_MINIMAP2 = Reference(
    "Li 2018",
    "Li H (2018). Minimap2: pairwise alignment for nucleotide sequences. "
    "Bioinformatics 34:3094-3100.",
)


def describe_quantification(
    settings: Mapping[str, Any],
    versions: Mapping[str, str],
    genome: str,
    annotation: str,
    aligned: bool,
) -> MethodsText:
    """Describe how the counts were made: from FASTQ files if `aligned`, else from BAM files."""
    if not aligned:
        return _describe_counting(settings, versions, annotation)
    if settings["aligner"] == "minimap2":  # in stored results of format 1
        return describe_alignment("minimap2", _MINIMAP2, settings, versions, genome, annotation)
    quantifier = load_quantifier(settings["aligner"])
    return quantifier.describe_method(settings, versions, genome, annotation)


def describe_trimming(runs: str) -> MethodsText:
    """Describe the adapter trimming of `runs`, a phrase such as "3 sequencing runs"."""
    return MethodsText(
        f"Adapters were trimmed from the 3' ends of the reads of {runs} (overlap of at least 5 "
        "bases), and fragments with a read under 18 bases were discarded."
    )


def describe_alignment(
    title: str,
    reference: Reference | None,
    settings: Mapping[str, Any],
    versions: Mapping[str, str],
    genome: str,
    annotation: str,
) -> MethodsText:
    """`describe_method` for a genome aligner, once `title` and `reference` are bound."""
    citation = build_methods_text(t"({reference})") if reference else ""
    tool = build_methods_text(t"{title} {versions.get(settings['aligner'], '')} {citation}")
    counting = _describe_counting(settings, versions, annotation)
    return build_methods_text(t"Reads were aligned to {genome} with {tool}. {counting}")


def _describe_counting(
    settings: Mapping[str, Any], versions: Mapping[str, str], annotation: str
) -> MethodsText:
    rules = t"by the rules of htseq-count's union mode ({_HTSEQ})."
    if settings.get("counter") == "htseq":
        version = f"HTSeq {versions.get('htseq', '')}".strip()
        rules = t"with htseq-count ({version}; {_HTSEQ}) in union mode."
    return build_methods_text(
        t"Uniquely mapped reads or read pairs (mapping quality at least 10) were counted to the "
        t"genes of {annotation} " + rules
    )
