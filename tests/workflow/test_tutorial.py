"""The tutorial's commands, demo first, run from a wheel outside the checkout."""

import os
import re
import shutil
import sys
import sysconfig

from reads2de import Results
from reads2de.analysis.results import read_table
from support.studies import (
    REPOSITORY,
    run_command,
)


def install_wheel(directory):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory]
    run_command(build, cwd=REPOSITORY)
    shutil.unpack_archive(next(directory.glob("*.whl")), directory, "zip")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {"PYTHONPATH": directory, "PATH": path}
    print_root = "from reads2de.layout import WORKFLOW_ROOT; print(WORKFLOW_ROOT)"
    assert run_command([sys.executable, "-c", print_root], env=environment).stdout.startswith(
        str(directory)
    )
    return environment


def test_tutorial_runs_and_demo_recovers_simulated_genes(tmp_path):
    environment = install_wheel(tmp_path / "site")
    page = (REPOSITORY / "docs" / "tutorial.md").read_text()
    runners = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    outputs = [
        run_command([*runners[language], code], cwd=tmp_path, env=environment).stdout
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.M | re.S)
    ]
    assert len(outputs) == 5
    assert "Report: demo/results/report.html" in outputs[0]

    results = Results.read(tmp_path / "demo" / "results")
    truth = read_table(tmp_path / "demo" / "truth.tsv")
    expected = set(truth["gene"][truth["planted"] == "yes"])
    assert results.summary["settings"]["max_count_above"] == 20
    assert list(results.de) == ["multide", "sseq"]
    for table in results.de.values():
        called = set(table["gene"][table["fdr"] <= 0.05])
        assert len(called & expected) >= 0.9 * len(expected)
        assert len(called - expected) <= 3
    assert set(results.quality["strandedness"]) == {"reverse"}
    assert list(Results.read(tmp_path / "published").de) == ["multide-2016"]
    assert list(Results.read(tmp_path / "from_python").de) == ["multide"]
