"""Running the real command on small studies, and inspecting what it did."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
from filelock import FileLock

REPOSITORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "reads2de"]


def run_reads2de(*arguments, **options):
    return run_command([*COMMAND, *map(str, arguments)], **options)


def run_snakemake(*arguments, **options):
    return run_command([sys.executable, "-m", "snakemake", *map(str, arguments)], **options)


def run_command(command, status=0, env=None, **options):
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    process = subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=900, **options
    )
    assert process.returncode == status, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process


def start_run(study, *arguments, **environment):
    return subprocess.Popen(
        [*COMMAND, "run", study, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )


def kill_process_tree(process):
    members = [psutil.Process(process.pid)]
    for member in members:  # suspended first, so that none can react to another's exit
        with contextlib.suppress(psutil.NoSuchProcess):
            member.suspend()
            members.extend(member.children())
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.communicate()


def run_and_list_rules(study):
    """Run the study, and return the rule of each job that ran."""
    return re.findall(r"^\[\d+/\d+\] (\w+)", run_reads2de("run", study).stderr, re.MULTILINE)


def list_pending_rules(study):
    """Return the rule of each job that a dry run lists."""
    process = run_reads2de("run", study, "--", "--dry-run")
    rules = re.findall(r"^(?:local)?rule (\w+):", process.stdout + process.stderr, re.MULTILINE)
    return [rule for rule in rules if rule != "all"]


def read_tables(study):
    results = study / "results"
    paths = [*results.glob("*.tsv"), *results.glob("de/*.tsv")]
    assert results / "counts.tsv" in paths
    return {str(path.relative_to(results)): path.read_bytes() for path in paths}


def read_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def set_config(study, **values):
    """Set keys of config.yaml to the given YAML text."""
    path = study / "config.yaml"
    lines = [line for line in path.read_text().splitlines() if line.split(":")[0] not in values]
    path.write_text("\n".join([*lines, *(f"{key}: {text}" for key, text in values.items()), ""]))


def copy_inputs(study, target):
    ignored = shutil.ignore_patterns("results", "work", "logs", ".snakemake")
    return Path(shutil.copytree(study, target, ignore=ignored, dirs_exist_ok=True))


def build_once(tmp_path_factory, name, build):
    """Return a directory that one of the test processes builds for all of them."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    marker = Path(f"{directory}.built")
    with FileLock(f"{directory}.lock"):
        if not marker.exists():
            shutil.rmtree(directory, ignore_errors=True)
            build(directory)
            marker.touch()
    return directory
