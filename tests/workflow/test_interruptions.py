"""After any interruption, the same command finishes a run with the same tables."""

import contextlib
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from support.studies import (
    COMMAND,
    copy_inputs,
    kill_process_tree,
    read_tables,
    run_reads2de,
    set_config,
    start_run,
)


@pytest.fixture
def cache(small_study, tmp_path):
    """A cache with the compiled kernels, but no index."""
    directory = tmp_path / "cache"
    directory.mkdir()
    for entry in Path(os.environ["READS2DE_CACHE"]).iterdir():
        if entry.name != "indexes":
            (directory / entry.name).symlink_to(entry.absolute())
    return directory


def test_run_resumes_after_repeated_kills(small_study, cache, tmp_path):
    """Most kills come soon after a job ends, so they advance through the whole workflow."""
    rng = random.Random(7)
    study = copy_inputs(small_study, tmp_path / "study")
    expected = read_tables(small_study)
    kill_count = first_job_seconds = 0
    while kill_count < 10:
        start_time = time.monotonic()
        process = start_run(study, READS2DE_CACHE=str(cache))
        if kill_count % 3 == 2:  # while it starts, or in its first job
            max_delay = first_job_seconds
        else:
            next((line for line in process.stderr if line.startswith("[1/")), None)
            first_job_seconds = time.monotonic() - start_time  # scales with the machine
            max_delay = first_job_seconds / 3
        try:
            process.communicate(timeout=rng.uniform(0, max_delay))
        except subprocess.TimeoutExpired:
            kill_process_tree(process)
            kill_count += 1
            for name in expected:
                path = study / "results" / name
                assert not path.exists() or path.read_bytes() == expected[name]
        else:
            assert process.returncode == 0
            assert read_tables(study) == expected
            study = copy_inputs(small_study, tmp_path / f"study_{kill_count}_{rng.random()}")
    run_reads2de("run", study, env={"READS2DE_CACHE": cache})
    assert read_tables(study) == expected


def test_terminated_run_leaves_no_process(new_study):
    process = subprocess.Popen([*COMMAND, "run", new_study], stderr=subprocess.PIPE, text=True)
    assert any("prepare_annotation" in line for line in process.stderr)
    children = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    assert "Interrupted" in process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert not psutil.wait_procs(children, timeout=30)[1]


def test_run_respects_held_lock_and_clears_stale_lock(finished_study, small_study):
    (finished_study / "results" / "report.html").unlink()
    locks = finished_study / ".snakemake" / "locks"
    locks.mkdir(exist_ok=True)
    (locks / "0.output.lock").write_text("results/report.html\n")
    with FileLock(finished_study / "results" / ".reads2de.lock"):
        assert "Another run" in run_reads2de("run", finished_study, status=1).stderr
        assert (locks / "0.output.lock").exists()
    run_reads2de("run", finished_study)
    assert (finished_study / "results" / "report.html").exists()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_run_resumes_after_full_disk(small_study, small_disk):
    study = copy_inputs(small_study, small_disk / "study")
    process = subprocess.Popen([*COMMAND, "run", study], stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not list(study.glob("work/counts/[!.]*.npz")):
        time.sleep(0.02)
    with contextlib.suppress(OSError), (small_disk / "padding").open("wb") as padding:
        padding.write(bytes(200 * 2**20))
    message = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "disk is full" in message
    assert "Traceback" not in message

    (small_disk / "padding").unlink()
    run_reads2de("run", study)
    assert read_tables(study) == read_tables(small_study)


@pytest.mark.skipif(not shutil.which("hisat2"), reason="HISAT2 is not installed")
def test_killed_aligner_loses_no_reads(new_study, tmp_path):
    set_config(new_study, aligner="hisat2", exclude_samples="[c3, h2]")
    reference = copy_inputs(new_study, tmp_path / "reference")
    run_reads2de("run", reference)

    # The real aligner, truncated after a complete record.
    bin_directory = tmp_path / "bin"
    bin_directory.mkdir()
    real = shutil.which("hisat2-align-s")
    (bin_directory / "hisat2-align-s").write_text(
        f'#!/bin/bash\n[[ $* == *--version* ]] && exec {real} "$@"\n'
        f'{real} "$@" | head -n 5000\nkill -9 $$\n'
    )
    (bin_directory / "hisat2-align-s").chmod(0o755)
    environment = {"PATH": f"{bin_directory}:{os.environ['PATH']}"}
    failure = run_reads2de("run", new_study, "--", "--retries", 0, status=1, env=environment).stderr
    assert "Job align_and_count/" in failure
    assert "run the same command again" in failure
    assert not (new_study / "results" / "counts.tsv").exists()

    run_reads2de("run", new_study)
    assert read_tables(new_study) == read_tables(reference)


def test_concurrent_studies_share_one_new_index(small_study, cache, tmp_path):
    studies = [copy_inputs(small_study, tmp_path / name) for name in ("one", "two")]
    runs = [start_run(study, "--cores", "1", READS2DE_CACHE=str(cache)) for study in studies]
    assert [(run.communicate(timeout=600), run.returncode)[1] for run in runs] == [0, 0]
    assert sum(path.is_dir() for path in (cache / "indexes").iterdir()) == 1
    assert read_tables(studies[0]) == read_tables(studies[1]) == read_tables(small_study)


def test_read_only_study_names_the_path(finished_study, small_disk):
    study = shutil.copytree(finished_study, small_disk / "study")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert f"Permission denied: '{study}'" in run_reads2de("run", study, status=1).stderr
