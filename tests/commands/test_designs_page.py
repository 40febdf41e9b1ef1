"""The commands and the config of docs/designs.md."""

import re
import runpy
import shlex
import sys

import pytest
import yaml

from reads2de import Results
from reads2de.cli import main
from reads2de.config.io import parse_settings
from reads2de.layout import WORKFLOW_ROOT


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_documented_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (WORKFLOW_ROOT / "docs" / "designs.md").read_text().partition("## Accuracy")[0]
    for command in re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S):
        program, *argv = shlex.split(command.replace("\\\n", ""))
        if program == "python":
            monkeypatch.setattr(sys, "argv", argv[1:])
            runpy.run_module(argv[1], run_name="__main__")
        else:
            assert main(argv) == 0

    for directory, contrast in (
        ("factorial", "genotype:treatment"),
        ("time_course", "strain:spline(hour, 3)"),
        ("mixed", "nonlesional vs healthy"),
    ):
        assert 40 <= Results.read(directory).summary["contrasts"][contrast]["significant"] <= 60
        assert contrast in (tmp_path / directory / "report.html").read_text()
    config = yaml.safe_load(re.search(r"^```yaml\n(.*?)^```", page, re.M | re.S)[1])
    stored_settings = Results.read("factorial").summary["settings"]
    assert parse_settings(config).model_dump(mode="json").items() <= stored_settings.items()
