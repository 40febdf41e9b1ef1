"""A study's count table, from its counted runs or from the user's tables."""

from dataclasses import dataclass, field

import pandas as pd

from reads2de.analysis.results import read_genes
from reads2de.annotation.reference import REFERENCE_FILE, ReferenceRecord
from reads2de.core.files import read_json
from reads2de.inputs.copies import reject_copied_samples
from reads2de.inputs.counts import CountTable, read_counts
from reads2de.study import paths
from reads2de.study.model import Study
lazy from reads2de.annotation.prepare import read_gene_attributes
lazy from reads2de.quantification.collect import collect_counts
lazy from reads2de.quantification.run_counts import RunCounts


@dataclass(frozen=True)
class QuantificationSummary:
    quality: pd.DataFrame | None = None  # a row per sequencing run
    versions: dict[str, str] = field(default_factory=dict)  # of the tools that ran
    reference: ReferenceRecord | None = None


def build_count_table(study: Study) -> tuple[CountTable, QuantificationSummary]:
    if study.starts_from_counts:
        path, tx2gene = map(study.get_data_path, ("counts", "tx2gene"))
        return read_counts(path, study.sheet, tx2gene), QuantificationSummary()
    symbols = read_genes(paths.ANNOTATION / "genes.tsv")
    runs = [
        (run, RunCounts.load(paths.get_run_counts_path(key, bool(run.bam))))
        for key, run in study.runs.items()
    ]
    collected = collect_counts(runs, list(symbols.index), study.config.accept_samples)
    reject_copied_samples(
        collected.counts.drop(columns=[*study.config.accept_samples], errors="ignore")
    )
    attributes = read_gene_attributes(paths.ANNOTATION)
    if collected.lengths is not None:
        attributes["length"] = collected.lengths
    reference = read_json(paths.ANNOTATION / REFERENCE_FILE)
    summary = QuantificationSummary(collected.quality, collected.versions, reference)
    return CountTable(collected.counts, symbols, attributes), summary
