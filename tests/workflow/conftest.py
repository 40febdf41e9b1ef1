import shutil

import pytest

from reads2de.study.demo import create_demo
from support.studies import (
    build_once,
    copy_inputs,
    run_reads2de,
)

SMALL_SHEET = """\
sample\tcondition\tfastq_1\tfastq_2
c1\tcontrol\treads/control_1_1.fastq.gz\treads/control_1_2.fastq.gz
c3\tcontrol\treads/control_3.fastq\t
h2\thigh\treads/high_dose_2.fastq.gz\t
h3\thigh\treads/high_dose_3.fastq\t
"""


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """Four of the demo's samples, run without interruption on two cores. Read-only."""

    def build(directory):
        create_demo(directory)
        (directory / "samples.tsv").write_text(SMALL_SHEET)
        run_reads2de("run", directory, "--cores", 2)

    return build_once(tmp_path_factory, "small_study", build)


@pytest.fixture
def finished_study(small_study, tmp_path):
    return shutil.copytree(small_study, tmp_path / "study", symlinks=True)


@pytest.fixture
def new_study(small_study, tmp_path):
    return copy_inputs(small_study, tmp_path / "study")
