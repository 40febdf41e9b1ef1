"""Running one job: its log, its record, and the description of its failure."""

import argparse
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from reads2de.core.cache import describe_files, get_file_state
from reads2de.core.errors import ExpectedError, InputError
from reads2de.core.files import compute_digest, read_json, write_json
from reads2de.study.paths import FAILURES, get_log_path
from reads2de.study.records import Job, read_record, write_record

# `reads2de run` shows the lines with this prefix, and hides Snakemake's own.
MESSAGE_PREFIX = "reads2de: "


def show_messages(stream: TextIO, is_shown: Callable[[logging.LogRecord], bool] = bool) -> None:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter(f"{MESSAGE_PREFIX}%(message)s"))
    handler.addFilter(is_shown)
    logger = logging.getLogger("reads2de")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)


def parse_job_arguments() -> tuple[Job, int]:
    """Return the job and the thread count that a `shell` rule passes to its script."""
    parser = argparse.ArgumentParser()
    parser.add_argument("job", type=json.loads)
    parser.add_argument("threads", type=int)
    arguments = parser.parse_args()
    return Job(**arguments.job), arguments.threads


@contextmanager
def run_job(job: Job) -> Iterator[list[Any]]:
    """Run the block as `job`, and write its record. The block lists its downloads in the result."""
    downloads: list[Any] = []
    with log_job(job.name), ThreadPoolExecutor(1) as pool:
        for name, digest in job.upstream.items():
            if not (record := read_record(name)) or record["digest"] != digest:
                raise ExpectedError(f"The output of {name} is out of date. Run the whole workflow.")
        files = [*map(Path, job.files)]
        states = [*map(get_file_state, files)]
        descriptions = pool.submit(describe_files, files)
        yield downloads
        described_files = descriptions.result()
        for file, state in zip(files, states, strict=True):
            if get_file_state(file) != state:
                raise ExpectedError(f"{file} was modified while the job read it.")
        write_record(job, described_files, downloads)


@contextmanager
def log_job(name: str) -> Iterator[None]:
    """Redirect standard error to the job's log, show warnings, and save any failure in work/."""
    failure_path = FAILURES / f"{compute_digest(name)}.json"
    terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w")
    with get_log_path(name).open("ab") as stream:
        os.dup2(stream.fileno(), sys.stderr.fileno())
    logging.basicConfig(format="%(message)s", force=True)
    show_messages(
        terminal, lambda record: record.levelno > logging.INFO or record.name == "reads2de.progress"
    )
    try:
        previous = read_json(failure_path) if failure_path.exists() else None
        if previous and previous["status"] == InputError.exit_status:
            raise InputError(previous["message"])  # a retry cannot succeed
        # Written in advance, because a killed job can write nothing.
        write_json(failure_path, {"job": name, "status": 1, "message": None})
        yield
    except Exception as error:
        status = getattr(error, "exit_status", 1)
        message = str(error) or type(error).__name__
        print(f"Error: {message}", file=terminal, flush=True)
        if not isinstance(error, ExpectedError | OSError):
            traceback.print_exc()
            message = f"{type(error).__name__}: {message}"
        print(message, file=sys.stderr)
        write_json(failure_path, {"job": name, "status": status, "message": message})
        sys.exit(status)
    finally:
        sys.stderr.flush()
        os.dup2(terminal.fileno(), sys.stderr.fileno())
    failure_path.unlink()
