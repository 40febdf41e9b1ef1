"""The methods paragraph of a run. Each test method and quantifier supplies its own sentences."""

import re
from collections.abc import Iterator, Mapping
from string.templatelib import Template
from typing import Any

from reads2de.analysis.contrasts import describe_contrasts
from reads2de.analysis.expression import describe_expression
from reads2de.analysis.rankings import describe_gene_set_tests
from reads2de.analysis.view import ResultsView
from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.core.number_format import format_count, join_names
from reads2de.core.strandedness import STRANDEDNESS_LABELS
from reads2de.genesets.readers import MAX_GO_TERM_SIZE, MIN_SET_SIZE
from reads2de.quantification.methods_text import describe_quantification, describe_trimming
from reads2de.report.templating import get_file_name
from reads2de.stats.filtering import describe_filter
from reads2de.stats.methods import load_method
from reads2de.stats.normalization import describe_normalization

_SNAKEMAKE = Reference(
    "Mölder et al. 2021",
    "Mölder F, Jablonski KP, Letcher B, et al. (2021). Sustainable data analysis with "
    "Snakemake. F1000Research 10:33.",
)
_CUTADAPT = Reference(
    "Martin 2011",
    "Martin M (2011). Cutadapt removes adapter sequences from high-throughput sequencing "
    "reads. EMBnet.journal 17:10-12.",
)
_BENJAMINI_HOCHBERG = Reference(
    "Benjamini and Hochberg 1995",
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
)
_LENGTH_SCALING = Reference(
    "Soneson, Love and Robinson 2015",
    "Soneson C, Love MI, Robinson MD (2015). Differential analyses for RNA-seq: transcript-level "
    "estimates improve gene-level inferences. F1000Research 4:1521.",
)
_GENE_ONTOLOGY = Reference(
    "Ashburner et al. 2000",
    "Ashburner M, Ball CA, Blake JA, et al. (2000). Gene Ontology: tool for the unification of "
    "biology. Nature Genetics 25:25-29.",
)


def describe_methods(view: ResultsView) -> MethodsText:
    sections = (_describe_software, _describe_reads, _describe_statistics, _describe_enrichment)
    sentences = (sentence + t" " for describe in sections for sentence in describe(view))
    return build_methods_text(sum(sentences, t""))


def list_references(methods: MethodsText) -> list[str]:
    return sorted(reference.entry for reference in methods.references)


def format_methods_file(methods: MethodsText) -> str:
    return "\n\n".join([methods.text, "References", *list_references(methods)]) + "\n"


def _get_versions(view: ResultsView) -> dict[str, str]:
    return {name.casefold(): value for name, value in view.results.summary["versions"].items()}


def _describe_software(view: ResultsView) -> Iterator[Template]:
    versions = _get_versions(view)
    runner = t""
    if "snakemake" in versions:
        runner = t", run by Snakemake {versions['snakemake']} ({_SNAKEMAKE})"
    yield (
        t"Differential expression was analysed with reads2de {versions['reads2de']}" + runner + t"."
    )
    if series := view.settings.get("series"):
        yield t"The data are from GEO series {series}."
    for note in view.results.summary.get("notes", ()):
        references = {_LENGTH_SCALING} if _LENGTH_SCALING.citation in note else set()
        yield t"{MethodsText(note, frozenset(references))}"


def _describe_reads(view: ResultsView) -> Iterator[Template]:
    quality, settings, versions = view.results.quality, view.settings, _get_versions(view)
    if quality is None:
        return
    if trimmed_count := list(quality.get("trimmed", ())).count("yes"):
        runs = format_count(trimmed_count, "sequencing run")
        if version := versions.get("cutadapt"):  # results of format 1
            yield t"Adapters were trimmed from {runs} with Cutadapt {version} ({_CUTADAPT})."
        else:
            yield t"{describe_trimming(runs)}"
    # Results of format 1 record no `reference`. There, a file overrides the named reference.
    roles = ("genome", "annotation")
    reference: Mapping[str, Any] = view.results.summary.get("reference") or {
        role: settings.get(role) or settings.get("reference") for role in roles
    }
    genome, annotation = (get_file_name(reference[role] or f"the {role}") for role in roles)
    if assembly := reference.get("assembly"):
        genome += f" (assembly {assembly})"
    if release := reference.get("release"):
        annotation += f" (release {release})"
    aligned = "read_length" in quality and quality["read_length"].any()
    yield t"{describe_quantification(settings, versions, genome, annotation, aligned)}"
    yield t"{' '.join(reference.get('notes', ()))}"
    run_counts = quality.groupby("strandedness").size()
    labels = " or ".join(
        STRANDEDNESS_LABELS[value] + f" ({format_count(count, 'run')})" * (len(run_counts) > 1)
        for value, count in run_counts.items()
    )
    source = (
        ", as inferred from the reads" if "inferred" in {*quality["strandedness_source"]} else ""
    )
    yield t"Libraries were treated as {labels}{source}."


def _describe_statistics(view: ResultsView) -> Iterator[Template]:
    summary, settings = view.results.summary, view.settings
    genes = summary["genes"]
    control = f", with {view.levels[0]} as the control" if settings.get("control") else ""
    sample_count = len(view.sample_names)
    yield t"The study had {sample_count:,} samples in {len(view.levels)} conditions{control}."
    if excluded := settings.get("exclude_samples"):
        yield t"Excluded beforehand: {join_names(excluded, 50)}."
    yield t"{describe_filter(settings, genes)}"
    if genes["switched"] and "tested" not in genes:  # results of format 1
        yield (
            t"Genes above that threshold in only some conditions ({genes['switched']:,}) were "
            t"tested separately, with their p-values adjusted for both groups of genes."
        )
    yield t"{describe_normalization(summary.get('normalization', settings['normalization']))}"
    if controls := settings.get("control_genes"):
        yield t"The size factors were computed from the control genes {join_names(controls, 20)}."
    yield from _describe_tests(view)
    if view.results.contrasts is not None:
        yield t"{describe_contrasts(view.design, summary)}"
    yield (
        t"P-values were adjusted within each method and comparison ({_BENJAMINI_HOCHBERG}), and "
        t"genes with a false discovery rate of at most {view.fdr_threshold:g} were called "
        t"differentially expressed. {describe_expression(view.results)}"
    )


def _describe_tests(view: ResultsView) -> Iterator[Template]:
    """Do not repeat the sentences of a method that differs from another in its first one only."""
    titles: dict[str, str] = {}  # the text after the first sentence -> the first method with it
    for method in map(load_method, view.results.de):
        description = method.describe_method(view.design, view.settings)
        first, remainder, *_ = *re.split(r"(?<=\.) (?=[A-Z])", description.text, maxsplit=1), ""
        if remainder and titles.setdefault(remainder, method.title) != method.title:
            text = f"{first} Its other steps were those of {titles[remainder]}."
            description = MethodsText(text, description.references)
        yield t"{description}"
        if version := view.results.summary["versions"].get(method.title):
            yield t"The version of {method.title} was {version}."


def _describe_enrichment(view: ResultsView) -> Iterator[Template]:
    if view.results.enrichment is None:
        return
    files = " and ".join(map(get_file_name, view.settings.get("gene_sets") or ()))
    sets = t"the gene sets of {files}" if files else t"gene sets"
    if view.settings.get("go_ontology"):
        sets = (
            t"Gene Ontology terms ({_GENE_ONTOLOGY}; annotations from "
            t"{get_file_name(view.settings['go_annotations'])}, propagated over is_a and part_of; "
            t"terms of up to {MAX_GO_TERM_SIZE:,} tested genes)"
        ) + (t" and " + sets if files else t"")
    yield t"Over-representation of " + sets
    yield (
        t"among the differentially expressed genes was tested with the one-sided hypergeometric "
        t"test, for sets of at least {MIN_SET_SIZE} tested genes, with the tested genes as "
        t"background and the same adjustment within each list of genes."
    )
    if (tests := view.results.gene_set_tests) is not None and not tests.empty:
        yield t"{describe_gene_set_tests()}"
