"""Subprocess pipelines that never outlive their parent and report the cause of a failure."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO, BinaryIO, Self, cast

from reads2de.core.errors import ToolError

# The watchdog leads the process group and kills it on end of input. The kernel closes our end of
# that pipe even if this process is killed.
_WATCHDOG_COMMAND = ("/bin/sh", "-c", "read line; kill -s KILL 0")
# Random access to a large index is faster when glibc requests huge pages.
_HUGE_PAGES_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_EXIT_TIMEOUT_SECONDS = 2
_MAX_LOG_LINES = 8
_MIN_FREE_BYTES = 1 << 20
_PIPE_CAPACITY_BYTES = 1 << 20


@dataclass(frozen=True)
class Subprocess:
    name: str
    popen: subprocess.Popen[bytes]
    log_path: Path  # stderr, and stdout too if the process has no input

    @property
    def stdout(self) -> BinaryIO:
        return cast(BinaryIO, self.popen.stdout)

    @property
    def returncode(self) -> int:
        return self.popen.returncode

    @property
    def signal_number(self) -> int | None:
        """The terminating signal, which a wrapper script reports as exit status 128 + number."""
        number = -self.returncode if self.returncode < 0 else self.returncode - 128
        return number if number in signal.valid_signals() else None

    def read_log(self) -> list[str]:
        lines = self.log_path.read_text(encoding="utf-8", errors="replace").splitlines()
        return [line for line in lines if line.strip()]

    def describe_failure(self) -> str:
        cause = f"exit status {self.returncode}"
        if self.signal_number:
            cause = str(signal.strsignal(self.signal_number)).lower()
        if self.signal_number == signal.SIGKILL:
            cause += ", which usually means too little memory"
        if is_disk_full(self.log_path.parent):
            cause += f"; no space is left on the disk that holds {self.log_path.parent}"
        return "\n    ".join([f"{self.name} failed ({cause}).", *self.read_log()[-_MAX_LOG_LINES:]])


class SubprocessError(ToolError):
    def __init__(self, processes: Sequence[Subprocess]) -> None:
        super().__init__(*(process.describe_failure() for process in processes))
        self.processes = processes


class _Feeder(Thread):
    """Writes chunks to a pipe. A daemon, because its source may block indefinitely."""

    def __init__(self, chunks: Iterable[bytes], pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self._chunks, self._pipe = chunks, pipe
        self.is_complete = False
        self.error: BaseException | None = None

    def run(self) -> None:
        with suppress(BrokenPipeError), self._pipe:  # the reader's log says why it exited
            try:
                self._pipe.writelines(self._chunks)
                self.is_complete = True
            except BrokenPipeError:
                raise
            except BaseException as error:
                self.error = error


class SubprocessGroup:
    """Subprocesses that run in `directory`, and their feeder threads. All end with the block."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._processes: list[Subprocess] = []
        self._feeders: dict[Subprocess, _Feeder] = {}

    def __enter__(self) -> Self:
        self._watchdog = subprocess.Popen(_WATCHDOG_COMMAND, stdin=subprocess.PIPE, process_group=0)
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        """Raise the root cause: a feeder's error, else a failed process, else the block's error."""
        try:
            if error and not isinstance(error, Exception):
                return
            failed = self._wait_for_exit(is_healthy=error is None)
        finally:
            self._kill_processes()
        for feeder in self._feeders.values():
            feeder.join(_EXIT_TIMEOUT_SECONDS)
            if feeder.error:
                raise feeder.error
        causes = [process for process in failed if process.signal_number != signal.SIGPIPE]
        if causes or (failed and not error):
            raise SubprocessError(causes or failed)

    def start(
        self, name: str, command: Sequence[str], source: Iterable[bytes] | Subprocess | None = None
    ) -> Subprocess:
        """Start `command`, with `source` as stdin: another process's stdout, or chunks of bytes."""
        _require_executable(name, command[0])
        stdin = source.stdout if isinstance(source, Subprocess) else subprocess.PIPE
        log_path = self.directory / f"{name}.stderr"
        with log_path.open("wb") as log:
            popen = subprocess.Popen(
                command,
                stdin=stdin if source else subprocess.DEVNULL,
                stdout=subprocess.PIPE if source else log,
                stderr=log,
                cwd=self.directory,
                env=_HUGE_PAGES_ENVIRONMENT | os.environ,
                process_group=self._watchdog.pid,
            )
        for pipe in filter(None, (popen.stdin, popen.stdout)):
            _enlarge_pipe(pipe)
        process = Subprocess(name, popen, log_path)
        self._processes.append(process)
        if isinstance(source, Subprocess):
            source.stdout.close()
        elif source and popen.stdin:
            self._feeders[process] = _Feeder(source, popen.stdin)
            self._feeders[process].start()
        return process

    def _wait_for_exit(self, is_healthy: bool) -> list[Subprocess]:
        """Return the processes with a nonzero exit code.

        After any failure, waiting times out, because a writer to an unread pipe may never exit.
        """
        for process in reversed(self._processes):
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(None if is_healthy else _EXIT_TIMEOUT_SECONDS)
            is_healthy = is_healthy and not process.returncode
            if is_healthy and (feeder := self._feeders.get(process)):
                feeder.join()
                is_healthy = feeder.is_complete
        return [process for process in self._processes if process.returncode]

    def _kill_processes(self) -> None:
        os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._watchdog.communicate()
        for process in self._processes:
            process.popen.wait()
            if process.popen.stdout:
                process.popen.stdout.close()


def run_subprocess(name: str, command: Sequence[str], directory: Path) -> None:
    with SubprocessGroup(directory) as group:
        process = group.start(name, command)
    process.log_path.unlink()


def capture_output(name: str, command: Sequence[str]) -> str:
    """Return the stdout of a short-running command."""
    _require_executable(name, command[0])
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise ToolError(f"{name} failed (exit status {result.returncode}). {result.stderr.strip()}")
    return result.stdout


def is_disk_full(directory: Path) -> bool:
    return shutil.disk_usage(directory).free < _MIN_FREE_BYTES


def _enlarge_pipe(pipe: IO[bytes]) -> None:
    """Buffer a whole batch, so that the reader can work while the next one is produced."""
    if sys.platform == "linux":
        with suppress(PermissionError):  # the user's quota of pipe memory is exhausted
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_CAPACITY_BYTES)


def _require_executable(name: str, executable: str) -> None:
    if not shutil.which(executable):
        raise ToolError(f"{executable} is not on PATH. Install {name}, or use --sdm conda.")
