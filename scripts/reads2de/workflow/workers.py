"""Worker processes for the analysis jobs, most of which take less time than their imports."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress

from reads2de.core.errors import ExpectedError
from reads2de.layout import WORKFLOW_ROOT
from reads2de.study.model import Study
from reads2de.study.records import Job


def get_script_command(script: str) -> list[str]:
    return [sys.executable, "-P", str(WORKFLOW_ROOT / "scripts" / script)]


class _Worker:
    """Runs one job at a time. It exits when a job fails, or when its standard input closes."""

    def __init__(self, search_path: str | None) -> None:
        read_end, write_end = os.pipe()
        self.replies = os.fdopen(read_end, "rb", buffering=0)
        self.process = subprocess.Popen(
            [*get_script_command("run_analysis_jobs.py"), str(write_end)],
            stdin=subprocess.PIPE,
            pass_fds=[write_end],
            env=os.environ | {"PATH": search_path} if search_path else None,
        )
        os.close(write_end)
        atexit.register(self.process.communicate)

    def run(self, study: Study, job: Job) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            pickle.dump((study, job), self.process.stdin)
            self.process.stdin.flush()
        if not self.replies.read(1):
            raise ExpectedError(f"Job {job.name} ended with exit status {self.process.wait()}.")


_idle_workers: dict[str | None, list[_Worker]] = {}


def run_in_worker(study: Study, job: Job, search_path: str | None = None) -> None:
    """Run an analysis job. `search_path` replaces PATH, for a job that has a conda environment."""
    idle_workers = _idle_workers.setdefault(search_path, [])
    try:
        worker = idle_workers.pop()
    except IndexError:
        worker = _Worker(search_path)
    worker.run(study, job)
    idle_workers.append(worker)
