"""What happens when Snakemake parses the Snakefile: load, validate, lock and plan."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from reads2de.analysis.inputs import read_samples
from reads2de.config.io import load_config
from reads2de.core.errors import ExpectedError, InputError
from reads2de.core.output_directory import lock_directory
from reads2de.study import paths
from reads2de.study.model import Study
from reads2de.study.plan import Plan, plan_jobs
from reads2de.study.records import find_pending_jobs
from reads2de.study.throttling import plan_download_slots
from reads2de.workflow.adapter import SnakemakeAdapter
from reads2de.workflow.jobs import MESSAGE_PREFIX, show_messages
from reads2de.workflow.runner import PROGRESS_VARIABLE
lazy from reads2de.study.preflight.main import run_preflight
lazy from reads2de.study.preflight.system import get_available_memory_mb

_MAX_LOCAL_DOWNLOADS = 3
_MAX_CLUSTER_DOWNLOADS = 8

_process_resources = ExitStack()  # holds the study's lock until the process ends


def open_study(
    snakemake: SnakemakeAdapter, parsed_config: Mapping[str, Any]
) -> tuple[Study, Plan, dict[str, str | None]]:
    """Return the working directory's study, jobs and download slots, or exit on an error."""
    logging.getLogger("reads2de").propagate = False
    show_messages(sys.stderr)
    try:
        config_path, overrides = snakemake.get_config_sources(parsed_config)
        if not snakemake.is_main_process:  # the main process has validated the study
            config = load_config(config_path, overrides)
            study = Study(config, read_samples(config.samples, config))
            return study, plan_jobs(study), {}
        is_local = not snakemake.uses_conda and not snakemake.is_cluster
        study = run_preflight(config_path, overrides, local=is_local)
        plan = plan_jobs(study)
        _validate_paths(plan, snakemake.is_cluster)
        snakemake.migrate_metadata()
        if not snakemake.is_dry_run:
            _acquire_run_lock(snakemake)
        pending = find_pending_jobs(plan)
    except (ExpectedError, OSError) as error:
        print(f"{MESSAGE_PREFIX}error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    snakemake.select_jobs(plan, pending)
    if os.environ.pop(PROGRESS_VARIABLE, None):
        snakemake.show_progress()
    if snakemake.is_cluster:
        snakemake.set_default_limit("downloads", _MAX_CLUSTER_DOWNLOADS)
    else:
        snakemake.set_default_limit("downloads", _MAX_LOCAL_DOWNLOADS)
        snakemake.set_default_limit("mem_mb", get_available_memory_mb())
    return study, plan, _plan_slots(study, pending, snakemake.get_limit("downloads"))


def _validate_paths(plan: Plan, is_cluster: bool) -> None:
    directories = {directory.resolve() for directory in paths.WORKFLOW_DIRECTORIES}
    errors = [
        f"The input {file} is in a directory that this study writes to, and could be lost. Move it."
        for file in dict.fromkeys(Path(file) for job in plan.values() for file in job.files)
        if not directories.isdisjoint([file.resolve(), *file.resolve().parents])
    ]
    # Snakemake's cluster plugins put this path into a shell command without quoting.
    if is_cluster and re.search(r"""["'`$\\{};&|<>()*?\s]""", str(Path.cwd())):
        errors.append(
            f"A cluster cannot run a study in {Path.cwd()}. "
            "Move it to a path without spaces, quotes or shell characters."
        )
    if errors:
        raise InputError(*errors)


def _acquire_run_lock(snakemake: SnakemakeAdapter) -> None:
    """Lock the study, and remove what a killed run left."""
    _process_resources.enter_context(lock_directory(paths.RESULTS))
    snakemake.clear_stale_state()
    for directory in (paths.FAILURES, paths.DOWNLOAD_SLOTS):
        shutil.rmtree(directory, ignore_errors=True)
    for path in paths.WORK.rglob(".partial-*"):
        if path.is_file():
            path.unlink()


def _plan_slots(study: Study, pending: set[str], parallel_downloads: int) -> dict[str, str | None]:
    uncounted = [
        key
        for key, run in study.runs.items()
        if run.accession and f"align_and_count/{key}" in pending
    ]
    return plan_download_slots(
        on_disk=[key for key in uncounted if f"fetch_reads/{key}" not in pending],
        to_download=[key for key in uncounted if f"fetch_reads/{key}" in pending],
        max_on_disk=len(uncounted) if study.config.keep_reads else 2 * parallel_downloads,
    )
