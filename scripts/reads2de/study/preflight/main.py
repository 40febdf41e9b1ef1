"""The preflight: every validation that is possible before the first job."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reads2de.analysis.design import assign_conditions, validate_method_names
from reads2de.analysis.inputs import prepare_analysis, validate_go_settings
from reads2de.analysis.stages import Task
from reads2de.analysis.stages.checks import load_gene_sets
from reads2de.archives.references import get_reference_sources
from reads2de.config.io import inspect_config
from reads2de.config.model import Config, Settings
from reads2de.config.sources import get_sources
from reads2de.core.cache import get_cached_result
from reads2de.core.formatting import quote_value, suggest_match
from reads2de.core.validation import ErrorCollector
from reads2de.inputs.sheet import inspect_sheet
from reads2de.inputs.sheet_layout import read_rows
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from reads2de.study.model import Study, get_run_key
from reads2de.study.plan import plan_count_jobs
from reads2de.study.preflight.contigs import (
    check_genome_quickly,
    compare_contigs,
    get_annotated_ends,
)
from reads2de.study.preflight.reads import (
    check_aligner_settings,
    check_bams,
    check_fastq,
    check_rows,
    describe_missing_file,
)
from reads2de.study.preflight.system import check_alignment_resources
from reads2de.study.records import find_pending_jobs
lazy from reads2de.inputs.gene_tables import read_gene_table
lazy from reads2de.inputs.published import read_published_results
lazy from reads2de.study.count_table import build_count_table

logger = logging.getLogger(__name__)


def run_preflight(
    config_path: Path | None, overrides: Mapping[str, Any] | None = None, local: bool = True
) -> Study:
    """Return the study, or raise one InputError with every error.

    Job records are read from the working directory. `local=False` skips the checks of this
    machine's memory and programs. Nothing is downloaded.
    """
    config, config_errors = inspect_config(config_path, overrides)
    errors = ErrorCollector(config_errors + validate_method_names(config))
    valid_config = _drop_unknown_names(config, errors)
    sheet = None
    with errors.collect_errors():
        rows = read_rows(config.samples)
        parsed_sheet, sheet_errors = inspect_sheet(
            rows, config.samples, config.exclude_samples, config.control, config.condition_column
        )
        errors += sheet_errors
        sheet = assign_conditions(parsed_sheet, config)
    _check_analysis_files(config, errors)
    if sheet is None or not sheet.runs:
        _check_reference_files(config, errors)
    else:
        study = Study(valid_config, sheet)
        _check_design(study, local, errors)
        pending = find_pending_jobs(plan_count_jobs(study))
        if study.starts_from_counts:
            _check_counts(study, pending, errors)
        else:
            _check_reads(study, config, pending, local, errors)
        _check_names(study, errors)
    errors.raise_errors()
    return study


def _drop_unknown_names(config: Config, errors: ErrorCollector) -> Config:
    """Unset an unknown reference or aligner, so that the other checks can continue."""
    invalid: dict[str, None] = {}
    for key, resolve in (("reference", get_reference_sources), ("aligner", load_quantifier)):
        if name := getattr(config, key):
            invalid[key] = None
            with errors.collect_errors():
                resolve(name)
                del invalid[key]
    return config.model_copy(update=invalid)


def _list_readable_files(config: Config, key: str, errors: ErrorCollector) -> list[Path]:
    paths = [source for source in get_sources(config, key) if isinstance(source, Path)]
    messages = {path: describe_missing_file(path) for path in paths}
    errors += [f"{key}: {message}" for message in messages.values() if message]
    return [path for path, message in messages.items() if not message]


def _check_design(study: Study, local: bool, errors: ErrorCollector) -> None:
    samples = study.sheet.samples
    if "condition" in samples:  # an empty condition is already reported, by row
        samples = samples[samples["condition"] != ""]
    with errors.collect_errors():
        analysis = prepare_analysis(samples, study.config)
        for name, reason in analysis.skipped.items():
            logger.warning("%s will be skipped: %s", name, reason)
        analysis.warn_unused_settings()
        if local:
            analysis.check_installations()


def _check_names(study: Study, errors: ErrorCollector) -> None:
    samples = set(study.sheet.rows["sample"])
    errors += [
        f"accept_samples names {quote_value(name)}, which is not in {study.sheet.label}."
        + suggest_match(name, samples)
        for name in study.config.accept_samples
        if name not in samples
    ]
    for url in study.config.checksums.keys() - study.sources:
        logger.warning("checksums names %s, which this study does not download.", url)


def _check_analysis_files(config: Config, errors: ErrorCollector) -> None:
    files = {key: _list_readable_files(config, key, errors) for key in Settings.model_fields}
    for key, read in (("symbols", read_gene_table), ("published_results", read_published_results)):
        for path in files[key]:
            with errors.collect_errors():
                read(path)
    local_files: dict[str, Any] = {"gene_sets": files["gene_sets"]}
    go_files = files["go_ontology"] + files["go_annotations"]
    if len(go_files) < 2:
        local_files |= {"go_ontology": None, "go_annotations": None}
    if files["gene_sets"] or len(go_files) == 2:
        with errors.collect_errors():
            get_cached_result(
                f"{len(files['gene_sets'])} gene set files are readable",
                files["gene_sets"] + go_files,
                lambda: bool(load_gene_sets(config.model_copy(update=local_files))),
            )
    with errors.collect_errors():
        validate_go_settings(config)


def _check_counts(study: Study, pending: set[str], errors: ErrorCollector) -> None:
    config = study.config
    if config.genome or config.reference:
        logger.warning("The study starts from counts, so its genome or reference is not used.")
    if "count_table" in pending and all(isinstance(s, Path) for s in study.data_sources.values()):
        with errors.collect_errors():
            table, _ = build_count_table(study)
            if not errors:
                values = {"table": table, **study.analysis.initial_values}
                Task("selection", None, tuple(study.analysis.methods)).run(values, config)


def _check_reference_files(config: Config, errors: ErrorCollector) -> dict[str, int] | None:
    """Compare genome and annotation, and return the end of the last exon on each contig."""
    feature_ends = None
    for annotation in _list_readable_files(config, "annotation", errors):
        with errors.collect_errors():
            feature_ends = get_annotated_ends(annotation)
    for genome in _list_readable_files(config, "genome", errors):
        with errors.collect_errors():
            check_genome_quickly(genome, feature_ends)
    return feature_ends


def _check_reads(
    study: Study, raw_config: Config, pending: set[str], local: bool, errors: ErrorCollector
) -> None:
    """`raw_config` still has any unknown reference or aligner."""
    config, sheet = study.config, study.sheet
    if not any(run.fastq or run.bam or run.accession or run.counts for run in sheet.runs):
        errors.append(
            f"The study has no data. Set `counts` in the config, or give {sheet.label} a column "
            "fastq_1, bam, run (accessions such as SRR1039508) or counts."
        )
        return
    runs = check_rows(sheet, errors)
    needs_aligner = any((run.fastq or run.accession) and not run.bam for run in sheet.runs)
    if not raw_config.annotation and not raw_config.reference:
        errors.append("annotation is not set. Give a GTF or GFF3 file, or name a `reference`.")
    if needs_aligner and not (raw_config.genome or raw_config.reference or raw_config.index):
        errors.append("genome is not set. Give a FASTA file or an `index`, or name a `reference`.")
    if needs_aligner and not raw_config.aligner:
        errors.append(f"aligner is not set. Choose one of: {', '.join(QUANTIFIERS)}.")
    feature_ends = _check_reference_files(config, errors)
    bam_runs, read_runs = [run for run in runs if run.bam], [run for run in runs if not run.bam]
    has_genome = "genome" in study.data_sources
    check_bams(sheet, bam_runs, feature_ends, has_genome, config.accept_samples, errors)
    pending_runs = [run for run in read_runs if f"align_and_count/{get_run_key(run)}" in pending]
    if pending_runs:  # a new run may duplicate a counted one, so all are read
        check_fastq(sheet, [run for run in read_runs if run.fastq], config.accept_samples, errors)
    if needs_aligner and config.aligner:
        with errors.collect_errors():
            check_aligner_settings(config, runs)
        if config.index:
            with errors.collect_errors():
                _check_index(config.aligner, config.index, feature_ends)
        if pending_runs or not read_runs:
            with errors.collect_errors():
                errors += check_alignment_resources(
                    study, pending_runs, "build_index" in pending, local
                )
    if needs_aligner and local and config.multiqc and not shutil.which("multiqc"):
        errors.append("multiqc is not on PATH. Install MultiQC, or set `multiqc: false`.")


def _check_index(aligner: str, index: Path, feature_ends: dict[str, int] | None) -> None:
    quantifier = load_quantifier(aligner)
    quantifier.validate_index(index)
    if feature_ends is not None and quantifier.aligns_to_genome and quantifier.is_installed():
        contigs = dict.fromkeys(quantifier.read_index_contigs(index))
        compare_contigs(contigs, f"the index {index}", feature_ends)
