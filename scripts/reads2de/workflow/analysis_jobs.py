"""The jobs that run the analysis stages: each loads its inputs from work/, and saves its result."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reads2de.analysis.stages import list_tasks
from reads2de.analysis.summary import Provenance, Reference
from reads2de.config.model import Settings
from reads2de.core.cache import describe_files
from reads2de.core.output_directory import remove_outputs
from reads2de.core.serialization import load_object, save_object
from reads2de.study import paths
from reads2de.study.model import Study
from reads2de.study.records import Job, collect_recorded_inputs
lazy from reads2de.analysis.finalize import finalize_results
lazy from reads2de.report.publish import publish_results
lazy from reads2de.study.count_table import QuantificationSummary, build_count_table


def run_analysis_job(study: Study, job: Job) -> None:
    if job.name == "count_table":
        table, quantification = build_count_table(study)
        save_object(table, paths.get_stage_path("table"))
        save_object(quantification, paths.QUANTIFICATION_SUMMARY)
    elif job.name == "report":
        _write_results(study, job)
    else:
        _run_stage(study, job)


def _run_stage(study: Study, job: Job) -> None:
    (task,) = (task for task in list_tasks(study.analysis.methods) if task.name == job.name)
    result = task.run(_load_values(study, task.input_keys), study.local_config)
    save_object(result, paths.get_stage_path(task.key))


def _write_results(study: Study, job: Job) -> None:
    config = study.config
    keys = ["table", *(task.key for task in list_tasks(study.analysis.methods))]
    quantification: QuantificationSummary = load_object(paths.QUANTIFICATION_SUMMARY)
    provenance = Provenance(
        settings={
            key: value
            for key, value in config.model_dump(mode="json").items()
            if value or key in Settings.model_fields
        },
        versions={"snakemake": version("snakemake"), **quantification.versions},
        inputs=describe_files(map(Path, job.files)) + collect_recorded_inputs(job.upstream),
    )
    if quantification.reference:
        genome = config.genome or config.reference
        provenance["reference"] = Reference(
            genome=str(genome) if study.aligned_runs and not config.index else None,
            annotation=str(config.annotation or config.reference),
            **quantification.reference,
        )
    values = _load_values(study, keys)
    results = finalize_results(
        study.analysis, values, study.local_config, provenance, quantification.quality
    )
    publish_results(results, paths.RESULTS)
    if not (config.multiqc and study.aligned_runs):
        remove_outputs(paths.MULTIQC_MANIFEST)


def _load_values(study: Study, keys: Iterable[str]) -> dict[str, Any]:
    values = study.analysis.initial_values
    return values | {
        key: load_object(paths.get_stage_path(key)) for key in keys if key not in values
    }
