# The study, and the functions with which rules take their inputs and resources from its jobs.

import json
from dataclasses import asdict

from reads2de.layout import WORKFLOW_ROOT
from reads2de.quantification.registry import load_quantifier
from reads2de.stats.methods import load_method
from reads2de.study import paths
from reads2de.study.resources import estimate_resources, estimate_threads
from reads2de.workflow.adapter import SnakemakeAdapter, mark_managed
from reads2de.workflow.startup import open_study
from reads2de.workflow.workers import get_script_command, run_in_worker

SNAKEMAKE = SnakemakeAdapter(workflow)
STUDY, JOBS, DOWNLOAD_SLOTS = open_study(SNAKEMAKE, config)
CONFIG = STUDY.config

# `script` is not used: under --sdm conda, it would run in a Python without reads2de.
JOB_COMMAND = "{params.command:q} {threads}"


wildcard_constraints:
    run=r"[\w.\-]+",
    method=r"[\w\-]+",


def get_job(name, wildcards):
    """`name` may hold the rule's wildcards, as in "align_and_count/{run}"."""
    return JOBS[name.format(**wildcards)]


def make_input_function(name):
    def get_input_paths(wildcards):
        job = get_job(name, wildcards)
        # Snakemake takes braces for wildcards. The job's record covers such a file all the same.
        return [*job.inputs, *(path for path in job.files if not {"{", "}"} & set(path))]

    return get_input_paths


def make_command_param(name, script):
    def get_command(wildcards):
        return [*get_script_command(script), json.dumps(asdict(get_job(name, wildcards)))]

    return get_command


def run_analysis_job(name, wildcards, search_path=None):
    run_in_worker(STUDY, get_job(name, wildcards), search_path)


def make_threads_function(name):
    return lambda wildcards: estimate_threads(STUDY, name.format(**wildcards), SNAKEMAKE.cores)


def make_resources(name):
    def make_function(resource):
        def get_amount(wildcards, threads, attempt):
            resources = estimate_resources(STUDY, name.format(**wildcards), threads)
            return resources.get_amount(resource, attempt)

        return get_amount

    return {resource: make_function(resource) for resource in ("mem_mb", "runtime", "disk_mb")}


def get_no_environment(wildcards):
    """The rule needs only what is installed with reads2de."""
    return None


def get_aligner_environment(wildcards):
    name = load_quantifier(CONFIG.aligner).environment
    return str(WORKFLOW_ROOT / "envs" / name) if name else None


def get_method_environment(wildcards):
    method = wildcards.get("method")
    name = method and getattr(load_method(method), "environment", None)
    return str(WORKFLOW_ROOT / "envs" / name) if name else None


def get_awaited_counts(wildcards):
    awaited_run = DOWNLOAD_SLOTS[wildcards.run]
    return [paths.get_run_counts_path(awaited_run)] if awaited_run else []


def get_download_slot(wildcards):
    return [paths.DOWNLOAD_SLOTS / wildcards.run] if wildcards.run in DOWNLOAD_SLOTS else []


def declare_reads_directory():
    reads = directory(paths.READS / "{run}")
    return reads if CONFIG.keep_reads else temp(reads)


def declare_bam_outputs():
    files = [paths.get_bam_path("{run}"), paths.get_bam_manifest_path("{run}")]
    return [mark_managed(str(file)) for file in files] if CONFIG.keep_bam else []


def declare_result(path):
    """Flag a file of results/, and list the main ones in `snakemake --report`."""
    name = path.removeprefix(f"{paths.RESULTS}/")
    if name in ("figures", "ranks"):
        return mark_managed(directory(path))
    if name == "report.html":
        path = report(path, caption="captions/report.rst", category="Report")
    elif name == "housekeeping.tsv":
        path = report(path, caption="captions/housekeeping.rst", category="Checks")
    elif name.startswith("de/"):
        caption = "switched" if name == "de/switched.tsv" else "tests"
        path = report(path, caption=f"captions/{caption}.rst", category="Differential expression")
    return mark_managed(path)


def declare_results(name):
    return [*map(declare_result, [*JOBS[name].published, JOBS[name].manifest])]


def get_final_outputs():
    return [path for job in JOBS.values() for path in job.published]
