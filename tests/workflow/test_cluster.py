"""The profiles, through a real SLURM. `.ci/slurm start` sets one up."""

import os
import re
import subprocess
import time

import pytest

from support.studies import (
    COMMAND,
    REPOSITORY,
    copy_inputs,
    read_tables,
    run_reads2de,
    run_snakemake,
)

pytestmark = pytest.mark.skipif(
    not os.environ.get("READS2DE_TEST_SLURM"),
    reason="set READS2DE_TEST_SLURM=1 to submit jobs to this machine's SLURM",
)

FAST_POLLING = ["--slurm-init-seconds-before-status-checks", "1"]
FAST_POLLING += ["--seconds-between-status-checks", "1"]


def list_slurm_jobs(study):
    """Return the jobs that were submitted from this study, oldest first."""
    listing = subprocess.check_output(["scontrol", "--oneliner", "show", "jobs"], text=True)
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in listing.splitlines()]
    return [job for job in jobs if job.get("StdOut", "").startswith(f"{study}/")]


def get_memory_mb(job):
    size = job["MinMemoryNode"]
    return float(size[:-1]) * {"M": 1, "G": 1024}[size[-1]]


def test_slurm_profile_requests_resources_and_matches_local_tables(arabidopsis, tmp_path):
    study = copy_inputs(arabidopsis, tmp_path / "study")
    threads = ["--set-threads", "align_and_count=4"]
    process = run_reads2de("run", study, "--profile", "slurm", "--", *threads, *FAST_POLLING)
    assert read_tables(study) == read_tables(arabidopsis)

    requested = re.findall(r"^rule align_and_count:.*?\bmem_mb=(\d+)", process.stderr, re.M | re.S)
    alignments = [job for job in list_slurm_jobs(study) if "align_and_count" in job["StdOut"]]
    assert [job["NumCPUs"] for job in alignments] == ["4"] * 7
    assert sorted(map(get_memory_mb, alignments)) == sorted(map(float, requested))
    assert len(list_slurm_jobs(study)) == 8  # and the index; the short rules stayed here


def test_cancelled_job_is_retried_with_more_memory(finished_study, small_study):
    next(finished_study.glob("work/counts/control_3*")).unlink()
    (finished_study / "work" / "records" / "count_table.json").unlink()
    command = [*COMMAND, "run", finished_study, "--profile", "slurm", "--partition", "other"]
    run = subprocess.Popen([*command, "--", *FAST_POLLING], stderr=subprocess.DEVNULL)
    while run.poll() is None and not list_slurm_jobs(finished_study):
        time.sleep(0.1)
    subprocess.run(["scancel", list_slurm_jobs(finished_study)[0]["JobId"]], check=True)
    assert run.wait(600) == 0

    first, second = list_slurm_jobs(finished_study)
    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert get_memory_mb(second) > 1.4 * get_memory_mb(first)
    assert second["Partition"] == "other"
    assert read_tables(finished_study) == read_tables(small_study)


def test_generic_profile_works_with_plain_snakemake(new_study, small_study):
    profile = ["--profile", "config/profiles/generic", "--seconds-between-status-checks", 1]
    threads = ["--set-threads", "align_and_count=3"]
    scheduler = {"READS2DE_SCHEDULER": "slurm"}
    run_snakemake("--directory", new_study, *profile, *threads, cwd=REPOSITORY, env=scheduler)
    assert read_tables(new_study) == read_tables(small_study)
    assert [job["NumCPUs"] for job in list_slurm_jobs(new_study)][1:] == ["3"] * 4
