"""The cluster profiles against mock scheduler commands."""

import os
import re
import subprocess

import pytest
import yte

from reads2de.layout import WORKFLOW_ROOT

PROFILES = WORKFLOW_ROOT / "config" / "profiles"
BJOBS_HEADER = "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME\n"


@pytest.fixture
def mock_command(tmp_path, monkeypatch):
    """Return a function that installs a command, which saves its arguments to NAME.args."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "logs" / "cluster").mkdir(parents=True)

    def install_command(name, output="", exit_status=0):
        script = (
            f'#!/bin/sh\necho "$@" >{name}.args\ncat <<END\n{output}\nEND\nexit {exit_status}\n'
        )
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)

    return install_command


def run_script(name, argument, scheduler, **variables):
    environment = os.environ | {"READS2DE_SCHEDULER": scheduler} | variables
    command = [PROFILES / "generic" / name, argument]
    return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.mark.parametrize(
    ("scheduler", "output", "exit_status", "expected"),
    [
        ("sge", "   42 0.5 snakejob ann r 01/07/2027 12:00:00 all.q@n1 4", 0, "running"),
        ("sge", "   42 0.5 snakejob ann Eqw 01/07/2027 12:00:00 4", 0, "failed"),
        ("sge", "  421 0.5 snakejob ann Eqw 01/07/2027 12:00:00 4", 0, "success"),
        ("sge", "error: commlib error", 1, "running"),
        ("pbs", "42.server snakejob ann 00:00:01 E workq", 0, "running"),
        ("torque", "42.server snakejob ann 00:00:01 C batch", 0, "success"),
        ("lsf", BJOBS_HEADER + "42 ann PEND normal h - job Jan 7 12:00", 0, "running"),
        ("lsf", BJOBS_HEADER + "42 ann DONE normal h n1 job Jan 7 12:00", 0, "success"),
        ("lsf", BJOBS_HEADER + "42 ann EXIT normal h n1 job Jan 7 12:00", 0, "failed"),
        ("lsf", "LSF is down. Please wait ...", 255, "running"),
    ],
)
def test_status_script_reports_job_state(
    mock_command, tmp_path, scheduler, output, exit_status, expected
):
    mock_command("bjobs" if scheduler == "lsf" else "qstat", output, exit_status)
    mock_command("qdel", "ann has deleted job 42")
    assert run_script("status.sh", "42", scheduler) == expected
    assert (tmp_path / "qdel.args").exists() == ((scheduler, expected) == ("sge", "failed"))


def test_status_script_waits_for_unlisted_lsf_job_until_timeout(mock_command):
    mock_command("bjobs", "Job <42> is not found", 255)
    assert [run_script("status.sh", "42", "lsf") for _ in range(2)] == ["running"] * 2
    os.utime("logs/cluster/42.unlisted", (0, 0))
    assert run_script("status.sh", "42", "lsf") == "success"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({}, "h_vmem=1851M,"), ({"READS2DE_SGE_MEMORY": "m_mem_free"}, "m_mem_free=1001M,")],
)
def test_submit_script_requests_memory_that_sge_enforces(
    mock_command, tmp_path, variables, expected
):
    mock_command("qsub", "42")
    properties = '{"threads": 4, "resources": {"mem_mb": 4000, "runtime": 90}}'
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n# properties = {properties}\n")
    assert run_script("submit.sh", "job.sh", "sge", **variables) == "42"
    assert f"-pe smp 4 -l {expected}h_stack=8M,h_rt=1:30:00" in (tmp_path / "qsub.args").read_text()


def load_slurm_profile(mock_command, storage, job_age):
    mock_command("scontrol", f"AccountingStorageType   = {storage}\nMinJobAge  = {job_age} sec")
    return yte.process_yaml((PROFILES / "slurm" / "config.yaml").read_text())


@pytest.mark.parametrize(
    ("storage", "job_age", "expected"),
    [
        ("accounting_storage/slurmdbd", 10, "sacct"),
        ("accounting_storage/none", 300, "squeue"),
        ("(null)", 0, "squeue"),
    ],
)
def test_slurm_profile_selects_status_command(mock_command, storage, job_age, expected):
    assert load_slurm_profile(mock_command, storage, job_age)["slurm-status-command"] == expected


def test_slurm_profile_rejects_cluster_that_purges_jobs_early(mock_command):
    with pytest.raises(SystemExit, match=re.escape("--profile generic")):
        load_slurm_profile(mock_command, "(null)", 60)
