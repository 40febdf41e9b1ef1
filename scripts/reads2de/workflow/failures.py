"""The message with which a failed run ends."""

import shutil
import textwrap
from pathlib import Path
from typing import Any

from reads2de.core.errors import ExpectedError, InputError
from reads2de.core.files import read_json
from reads2de.study.paths import FAILURES, RESULTS, get_log_path
from reads2de.workflow.jobs import MESSAGE_PREFIX

_MAX_LOG_LINES = 12
_MIN_FREE_BYTES = 20 * 2**20
_RESUME_HINT = "Finished work is kept: fix the cause and run the same command again."


def explain_failure(directory: Path, status: int, output: str) -> ExpectedError:
    """`output` is Snakemake's standard error, and `status` its exit status."""
    _, is_startup_error, message = output.partition(f"{MESSAGE_PREFIX}error: ")
    if is_startup_error or status == InputError.exit_status:
        error_type = InputError if status == InputError.exit_status else ExpectedError
        return error_type(message.rstrip() or output.rstrip().rpartition("\n")[2])

    failures = [read_json(path) for path in sorted((directory / FAILURES).glob("*.json"))]
    if "No space left on device" in output or shutil.disk_usage(directory).free < _MIN_FREE_BYTES:
        lines = ["A disk is full. Free some space for the study and for the cache."]
    elif failures:
        lines = [_describe_failure(directory, failure) for failure in failures]
    else:
        lines = [f"Snakemake stopped:\n{_format_last_lines(output)}"]
    if (directory / RESULTS / "report.html").exists():
        lines.append(f"The results in {directory / RESULTS} are those of an earlier run.")
    message = "\n".join([*lines, _RESUME_HINT])
    if failures and all(failure["status"] == InputError.exit_status for failure in failures):
        return InputError(message)
    return ExpectedError(message)


def _describe_failure(directory: Path, failure: dict[str, Any]) -> str:
    name = failure["job"]
    log = directory / get_log_path(name)
    if failure["message"] is not None:
        return f"Job {name} failed (log: {log}):\n{textwrap.indent(failure['message'], '  ')}"
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    return (
        f"Job {name} was killed (log: {log}). If it exceeded its memory or time limit, raise it "
        f"with `-- --set-resources RULE:mem_mb=N RULE:runtime=MINUTES`.\n{_format_last_lines(text)}"
    ).rstrip()


def _format_last_lines(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(f"  {line}" for line in lines[-_MAX_LOG_LINES:])
