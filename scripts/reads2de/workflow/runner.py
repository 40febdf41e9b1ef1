"""Starting Snakemake on a study, and reporting the outcome."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from reads2de.analysis.run_summary import format_run_summary
from reads2de.core.errors import ExpectedError, InputError
from reads2de.core.files import read_json
from reads2de.layout import WORKFLOW_ROOT
from reads2de.study.paths import RESULTS, WORKFLOW_DIRECTORIES
from reads2de.workflow.failures import explain_failure
from reads2de.workflow.jobs import MESSAGE_PREFIX

PROFILES = WORKFLOW_ROOT / "config" / "profiles"
PROGRESS_VARIABLE = "READS2DE_SHOW_PROGRESS"

_SHUTDOWN_MESSAGE = "Terminating processes on user request"
_INTERRUPT_RETRY_SECONDS = 2


def run_study(
    directory: Path,
    cores: int | None = None,
    profile: Sequence[str] | None = None,
    snakemake_options: Sequence[str] = (),
) -> None:
    if not (directory / "config.yaml").is_file():
        raise InputError(
            f"{directory} has no config.yaml. Create it with `reads2de init` or `geo`."
        )
    if cores is not None and cores < 1:
        raise InputError(f"--cores is {cores}. Give 1 or more.")
    # Snakemake writes here before it parses the Snakefile, and would fail with a traceback.
    for path in (directory / name for name in (".", ".snakemake", *WORKFLOW_DIRECTORIES)):
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path.absolute()))
    command = [sys.executable, "-P", "-m", "snakemake", *snakemake_options]
    command += ["--snakefile", str(WORKFLOW_ROOT / "Snakefile")]
    command += ["--directory", str(directory.absolute()), "--rerun-incomplete"]
    for name in _resolve_profiles(profile or ["local"]):
        command += ["--profile", name]
    if cores:
        command += ["--cores", str(cores)]

    summary = directory / RESULTS / "summary.json"
    previous_mtime = summary.exists() and summary.stat().st_mtime_ns
    status, output = _run_snakemake(command, verbose=bool(snakemake_options))
    if status != 0:
        raise explain_failure(directory, status, output)
    # With options such as --dry-run, an unchanged summary may be out of date.
    if summary.exists() and (not snakemake_options or summary.stat().st_mtime_ns != previous_mtime):
        print(format_run_summary(read_json(summary), summary.parent))


def _resolve_profiles(names: Sequence[str]) -> list[str]:
    """Replace the names of bundled profiles by their paths."""
    bundled = {path.name: str(path) for path in PROFILES.iterdir() if path.is_dir()}
    if "slurm" in names and not shutil.which("sbatch"):
        raise InputError("--profile slurm needs sbatch. Run this on the cluster's login node.")
    return [bundled.get(name, name) for name in names]


def _run_snakemake(command: Sequence[str], verbose: bool) -> tuple[int, str]:
    """Return Snakemake's exit status and standard error."""
    interrupts, lines = [], list[str]()

    def forward_interrupt(number: int, _: object) -> None:
        # Exiting at once would leave cluster jobs running, and so would a second interrupt.
        interrupts.append(number)
        if any(line.startswith(_SHUTDOWN_MESSAGE) for line in lines):
            return
        if number != signal.SIGINT:  # the terminal sends Ctrl-C to Snakemake too
            process.send_signal(signal.SIGINT)
        signal.alarm(_INTERRUPT_RETRY_SECONDS)  # Snakemake sometimes misses an interrupt

    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
    handlers = {number: signal.signal(number, forward_interrupt) for number in signals}
    environment = os.environ | {PROGRESS_VARIABLE: "" if verbose else "1"}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
    ) as process:
        lines.extend(_echo_log_lines(process.stderr or (), verbose))
    signal.alarm(0)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if interrupts and process.returncode != 0:
        raise ExpectedError("Interrupted. Finished work is kept: run the same command to resume.")
    return process.returncode, "".join(lines)


def _echo_log_lines(lines: Iterable[str], verbose: bool) -> Iterator[str]:
    """Yield each line, and print those of reads2de; with `verbose`, print Snakemake's too."""
    has_failed = False
    for line in lines:
        yield line
        has_failed |= line.startswith(f"{MESSAGE_PREFIX}error: ")  # printed once, at the end
        if not has_failed and (verbose or line.startswith(MESSAGE_PREFIX)):
            sys.stderr.write(line if verbose else line.removeprefix(MESSAGE_PREFIX))
