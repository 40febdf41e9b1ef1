"""Every use of Snakemake's internals. tests/workflow checks each against the installed version."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.io import _IOFile, flag, is_flagged
from snakemake.jobs import Job, Reason
from snakemake.settings.types import DeploymentMethod
from snakemake_interface_logger_plugins.common import LogEvent

from reads2de.study.paths import RECORDS, get_record_path

_MANAGED_FLAG = "reads2de_managed"
_DEFAULT_CONFIGS = (Path("config.yaml"), Path("config/config.yaml"))
_remove_file = _IOFile.remove


def mark_managed(output: Any) -> Any:
    """Flag an output that Snakemake must never delete: its job replaces it by manifest."""
    return flag(output, _MANAGED_FLAG)


async def _remove_unless_managed(file: _IOFile, *args: Any, **kwargs: Any) -> None:
    if not is_flagged(file, _MANAGED_FLAG):
        await _remove_file(file, *args, **kwargs)


def _needs_subprocess(job: Job) -> bool:
    """Snakemake starts a copy of itself for a `run` block. Ours only wait for a worker process."""
    return job.rule.is_run and not any(Path(file).is_relative_to(RECORDS) for file in job.output)


_IOFile.remove = _remove_unless_managed
Job.is_run = property(_needs_subprocess)


class _RecordedReason(Reason):
    """The reason to run a job that has a record. It ignores timestamps and Snakemake's history."""

    def __bool__(self) -> bool:
        return (
            bool(self.forced or self.missing_output or self.updated_input_run) and not self.finished
        )


class _ProgressHandler(logging.Handler):
    """Logs a line per finished job, from Snakemake's structured events."""

    def __init__(self) -> None:
        super().__init__()
        self._rule_names: dict[int, str] = {}
        self._finished_rule = ""

    def emit(self, record: Any) -> None:
        match getattr(record, "event", None):
            case LogEvent.JOB_INFO:
                self._rule_names[record.jobid] = record.rule_name
            case LogEvent.JOB_FINISHED:
                self._finished_rule = self._rule_names.get(record.job_id, "")
            case LogEvent.PROGRESS if self._finished_rule != "all":
                message = f"[{record.done}/{record.total - 1}] {self._finished_rule}"
                logging.getLogger("reads2de").info(message)


class SnakemakeAdapter:
    """Wraps the Snakefile's `workflow` object. Create it while the Snakefile is parsed."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_main_process: bool = workflow.is_main_process  # False within a cluster job
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.is_dry_run: bool = workflow.output_settings.dryrun
        # The executor is not set yet. A remote one must have --jobs; the local one takes --cores.
        self.is_cluster = workflow.resource_settings.nodes is not None
        self.uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

    @property
    def cores(self) -> int | None:
        return self._workflow._cores

    def get_config_sources(self, parsed: Mapping[str, Any]) -> tuple[Path | None, dict[str, Any]]:
        """Return the config file and its overrides. Snakemake's parser would turn `007` into 7."""
        if self.is_module and parsed:
            return None, dict(parsed)
        if config_files := self._workflow.overwrite_configfiles:
            path, first = Path(config_files[0]), load_configfile(config_files[0])
            overrides = {key: value for key, value in parsed.items() if first.get(key) != value}
            return (Path(path.name) if path.parent.samefile(".") else path), overrides
        return next((path for path in _DEFAULT_CONFIGS if path.exists()), None), dict(parsed)

    def set_default_limit(self, resource: str, limit: int) -> None:
        """Limit a resource across all jobs, unless the user has."""
        names = {resource, resource.removesuffix("_mb")}
        if not any(name in self._workflow.global_resources for name in names):
            self._workflow.register_resource(resource, limit)

    def get_limit(self, resource: str) -> int:
        return self._workflow.global_resources[resource].value

    def select_jobs(self, job_names: Collection[str], pending: Collection[str]) -> None:
        """Make Snakemake run the `pending` jobs, and take the other `job_names` as current."""
        workflow, prepare_dag = self._workflow, self._workflow._prepare_dag
        records = {str(get_record_path(name)) for name in job_names}

        def prepare_dag_from_records(*args: Any, **kwargs: Any) -> None:
            prepare_dag(*args, **kwargs)
            dag, get_reason = workflow.dag, workflow.dag.reason
            dag.forcefiles.update(str(get_record_path(name)) for name in pending)

            def get_recorded_reason(job: Any) -> Reason:
                if job not in dag._reason and not records.isdisjoint(job.output):
                    dag._reason[job] = _RecordedReason()
                return get_reason(job)

            dag.reason = get_recorded_reason

        workflow._prepare_dag = prepare_dag_from_records

    def show_progress(self) -> None:
        logging.getLogger("snakemake.logging").addHandler(_ProgressHandler())

    def clear_stale_state(self) -> None:
        """Remove the locks of a killed run. The caller must hold the study's lock."""
        if not self.is_module:  # otherwise they are the host workflow's
            rmtree(Path(".snakemake", "locks"), ignore_errors=True)

    def migrate_metadata(self) -> None:
        """Format 1 linked Snakemake's metadata into work/, and a dangling link stops Snakemake."""
        link = Path(".snakemake", "metadata")
        with suppress(OSError):
            if link.readlink() == Path("..", "work", "history") and not link.exists():
                link.unlink()
