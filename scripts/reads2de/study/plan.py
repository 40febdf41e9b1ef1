"""The jobs of a study, with all that each one reads and writes. The rules are made from these."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import reads2de
from reads2de.analysis.results import OPTIONAL_TABLES, RANKS_DIRECTORY, list_required_tables
from reads2de.analysis.stages import list_tasks
from reads2de.config.sources import get_sources, list_analysis_sources
from reads2de.core.files import compute_checksum, compute_digest, list_files
from reads2de.core.output_directory import MANIFEST_NAME
from reads2de.core.serialization import compute_object_digest
from reads2de.quantification.registry import load_quantifier
from reads2de.study import paths
from reads2de.study.model import Study, get_local_path, get_read_paths, get_run_files
from reads2de.study.records import Job
from reads2de.study.resources import list_index_files

# Increase this when a change to the code alters the counts of a run, or the files that hold them.
# The later jobs are fast, and depend on the whole code.
QUANTIFICATION_VERSION = 3


class Plan(dict[str, Job]):
    """Jobs by name, in topological order."""

    def __init__(self) -> None:
        self._producers: dict[str, str] = {}

    def add_job(
        self,
        name: str,
        settings: Mapping[str, Any],
        inputs: Iterable[Path | None],
        outputs: Iterable[Path] = (),
        published: Iterable[Path] = (),
        manifest: Path | None = None,
        options: Mapping[str, Any] = frozendict(),
    ) -> None:
        input_names = dict.fromkeys(str(path) for path in inputs if path)
        producers = {path: self._producers[path] for path in input_names if path in self._producers}
        self[name] = Job(
            name=name,
            settings=json.loads(json.dumps(settings, default=str)),
            files=[path for path in input_names if path not in producers],
            inputs=producers,
            upstream={producer: self[producer].digest for producer in producers.values()},
            outputs=[*map(str, outputs)],
            published=[*map(str, published)],
            manifest=str(manifest) if manifest else None,
            options=dict(options),
        )
        self._producers |= dict.fromkeys(self[name].outputs, name)


def plan_jobs(study: Study) -> Plan:
    plan = plan_count_jobs(study)
    _add_stage_jobs(plan, study)
    _add_report_job(plan, study)
    if study.config.multiqc and study.aligned_runs:
        metrics = [paths.METRICS / key for key in study.aligned_runs]
        plan.add_job("multiqc", {}, metrics, [], [paths.MULTIQC_REPORT], paths.MULTIQC_MANIFEST)
    return plan


def plan_count_jobs(study: Study) -> Plan:
    """Plan the jobs up to the count table. They do not depend on the design."""
    config, plan = study.config, Plan()
    for url in (source for source in study.sources if isinstance(source, str)):
        settings = {"url": url, "checksum": config.checksums.get(url)}
        plan.add_job(f"fetch_file/{compute_digest(url)}", settings, [], [get_local_path(url)])
    if study.runs:
        _add_run_jobs(plan, study)
    run_columns = study.sheet.rows.columns.intersection(["sample", "strandedness", "counts_column"])
    plan.add_job(
        "count_table",
        {
            "code": _compute_code_digest(),
            "rows": study.sheet.rows[run_columns].to_dict("list"),
            "runs": [*study.runs, *study.count_files],
            "exclude_samples": config.exclude_samples,
            "accept_samples": config.accept_samples,
        },
        [
            *(paths.get_run_counts_path(key, bool(run.bam)) for key, run in study.runs.items()),
            paths.ANNOTATION if study.runs else study.get_data_path("counts"),
            study.get_data_path("tx2gene"),
            *study.count_files,
        ],
        [paths.get_stage_path("table"), paths.QUANTIFICATION_SUMMARY],
    )
    return plan


def _add_run_jobs(plan: Plan, study: Study) -> None:
    config, genome = study.config, study.get_data_path("genome")
    annotation = study.get_data_path("annotation")
    # Duplicated sequence can be masked only in a genome that reads2de indexes itself.
    indexed_genome = genome if study.aligned_runs and not config.index else None
    settings: dict[str, Any] = {"annotation": annotation, "genome": indexed_genome}
    settings["version"] = QUANTIFICATION_VERSION
    plan.add_job("prepare_annotation", settings, [annotation, indexed_genome], [paths.ANNOTATION])
    index_settings = {"genome": genome} | config.model_dump(
        include={"aligner", "index", "star_index_bases"}
    )
    index_inputs = list_index_files(config.index) if config.index else [paths.INDEX_LINK, genome]
    if indexed_genome:
        plan.add_job("build_index", index_settings, [genome, paths.ANNOTATION], [paths.INDEX_LINK])

    for key, run in study.runs.items():
        reads = get_read_paths(run)
        counts = paths.get_run_counts_path(key, bool(run.bam))
        if not get_run_files(run):
            plan.add_job(f"fetch_reads/{key}", {"accession": key}, [], reads)
        if run.bam:
            settings = {"reads": reads, "counter": config.counter, "genome": genome}
            plan.add_job(
                f"count_alignments/{key}", settings, [*reads, genome, paths.ANNOTATION], [counts]
            )
        else:
            settings = {"reads": reads, "counter": config.counter, "trim": config.trim}
            if config.aligner and not load_quantifier(config.aligner).aligns_to_genome:
                settings["strandedness"] = run.strandedness
            is_accepted = run.sample in config.accept_samples
            plan.add_job(
                f"align_and_count/{key}",
                settings | index_settings,
                [*reads, *index_inputs, paths.ANNOTATION],
                [counts, paths.METRICS / key],
                published=[paths.get_bam_path(key)] if config.keep_bam else [],
                manifest=paths.get_bam_manifest_path(key) if config.keep_bam else None,
                options={"sample": run.sample, "check_library": not is_accepted},
            )


def _add_stage_jobs(plan: Plan, study: Study) -> None:
    config, initial_values = study.config, study.analysis.initial_values
    for task in list_tasks(study.analysis.methods):
        settings = config.model_dump(include=set(task.setting_keys))
        inputs = [get_local_path(source) for key in settings for source in get_sources(config, key)]
        for key in task.input_keys:
            if key in initial_values:
                settings[key] = compute_object_digest(initial_values[key])
            else:
                inputs.append(paths.get_stage_path(key))
        plan.add_job(task.name, settings, inputs, [paths.get_stage_path(task.key)])


def _add_report_job(plan: Plan, study: Study) -> None:
    config, methods = study.config, study.analysis.methods
    manifest = paths.RESULTS / MANIFEST_NAME
    names = ["report.html", "summary.json", "methods.txt", "results.xlsx", "figures"]
    names += [*list_required_tables(methods), RANKS_DIRECTORY]
    names += [OPTIONAL_TABLES[key] for key in ("housekeeping", "sample_metrics", "log_expression")]
    if study.analysis.design.contrast_design.merge_units().residual_df:
        names.append(OPTIONAL_TABLES["contrasts"])
    if study.runs:
        names += [OPTIONAL_TABLES["quality"], OPTIONAL_TABLES["tpm"]]
    if config.gene_sets or config.go_annotations:
        names += [OPTIONAL_TABLES["enrichment"], OPTIONAL_TABLES["gene_set_tests"]]
    if config.published_results:
        names.append(OPTIONAL_TABLES["reproduction"])
    plan.add_job(
        "report",
        {"config": config.model_dump(), "samples": compute_object_digest(study.sheet.samples)},
        [
            config.samples,
            *map(get_local_path, list_analysis_sources(config)),
            *map(Path, plan["count_table"].outputs),
            *(paths.get_stage_path(task.key) for task in list_tasks(methods)),
        ],
        published=[paths.RESULTS / name for name in names],
        manifest=manifest,
    )


def _compute_code_digest() -> str:
    package = Path(reads2de.__file__).parent
    excluded = {"__pycache__", "bundled"}
    files = [
        file for file in list_files(package) if excluded.isdisjoint(file.relative_to(package).parts)
    ]
    return compute_digest([*map(compute_checksum, files)])
