import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from reads2de.core.errors import InputError, ToolError
from support.alignment import install_faulty_executable, skip_unless_installed

pytestmark = pytest.mark.slow

EXECUTABLES = {"hisat2": "hisat2-align-s", "star": "STAR"}

JOB = """
import sys
from pathlib import Path
from reads2de.quantification.quantify import quantify_reads
index, annotation, bam, *reads = map(Path, sys.argv[2:])
quantify_reads(reads, aligner=sys.argv[1], index=index, annotation=annotation, threads=2,
               trim="always", counter="reads2de", bam=bam, logs=bam.parent, name="run")
"""


@pytest.fixture(scope="module")
def many_reads(reference, tmp_path_factory):
    """More than the pipes between the programs can hold."""
    return reference.write_reads(tmp_path_factory.mktemp("many"), 800, read_length=50)


def start_job(reference, aligner, reads, directory, prelude=""):
    paths = [reference.index(aligner), reference.annotation, directory / "out" / "run.bam", *reads]
    return subprocess.Popen(
        [sys.executable, "-c", prelude + JOB, aligner, *paths],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(directory)},
    )


@pytest.mark.parametrize("trim", ["never", "always"])
def test_quantify_reads_rejects_truncated_gzip_and_writes_no_bam(
    reference, many_reads, tmp_path, monkeypatch, trim
):
    monkeypatch.setattr("reads2de.quantification.quantify._ADAPTER_SAMPLE_BATCHES", 1)
    content, cut = many_reads[0].read_bytes(), tmp_path / "cut.fastq.gz"
    cut.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"cut\.fastq\.gz is truncated"):
        reference.quantify([cut, many_reads[1]], trim=trim, bam=tmp_path / "out" / "run.bam")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("name", list(EXECUTABLES))
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('"$REAL" "$@" | head -c 100000; kill -s KILL $$', "killed.*too little memory"),
        ("echo 'cannot load the index' >&2; exit 3", r"exit status 3\).\s+cannot load the index"),
        ('head -n 1000 | "$REAL" "$@"', "given .* fragments, but (500|1,000) were counted"),
    ],
    ids=["dies in mid-stream", "fails at once", "stops early and claims success"],
)
def test_quantify_reads_reports_aligner_failure(
    reference, many_reads, tmp_path, monkeypatch, name, script, message
):
    index = reference.index(name)
    install_faulty_executable(monkeypatch, tmp_path, EXECUTABLES[name], script)
    with pytest.raises(ToolError, match=message):
        reference.quantify(many_reads, name, index=index)


def test_quantify_reads_writes_no_bam_after_aligner_failure(
    reference, many_reads, tmp_path, monkeypatch
):
    index = reference.index("hisat2")
    install_faulty_executable(
        monkeypatch, tmp_path, "hisat2-align-s", '"$REAL" "$@" | head -n 900; exit 1'
    )
    with pytest.raises(ToolError, match="HISAT2 failed"):
        reference.quantify(
            many_reads, "hisat2", index=index, trim="always", bam=tmp_path / "o/a.bam"
        )
    assert not list((tmp_path / "o").iterdir())


def test_quantify_reads_names_missing_aligner(reference, many_reads, monkeypatch):
    index = reference.index("hisat2")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match=r"not on PATH\. Install HISAT2"):
        reference.quantify(many_reads, "hisat2", index=index)


def test_quantify_reads_fails_on_incomplete_bam_write(reference, many_reads, tmp_path):
    file_size_limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    job = start_job(reference, "builtin", many_reads, tmp_path, file_size_limit)
    assert "Could not write the BAM file" in job.communicate(timeout=120)[1]
    assert job.returncode
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_subprocesses_exit_when_job_is_killed(reference, many_reads, tmp_path, monkeypatch, number):
    skip_unless_installed("star")
    reference.index("star")
    install_faulty_executable(
        monkeypatch, tmp_path, "STAR", "sleep 600; true"
    )  # as if loading a large index
    job = start_job(reference, "star", many_reads, tmp_path)
    children = []
    while not any(get_name_if_running(child) == "sleep" for child in children):
        assert job.poll() is None
        time.sleep(0.05)
        children = psutil.Process(job.pid).children(recursive=True)
    job.send_signal(number)
    job.communicate(timeout=60)
    deadline = time.monotonic() + 60
    while any(map(get_name_if_running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(get_name_if_running, children))


def get_name_if_running(process):
    """None once it has ended."""
    try:
        return None if process.status() == psutil.STATUS_ZOMBIE else process.name()
    except psutil.NoSuchProcess:
        return None
