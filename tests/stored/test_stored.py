"""What each release stored must still open. These directories are never regenerated."""

from pathlib import Path

import pytest

from reads2de import Results
from reads2de.study.preflight.main import run_preflight

STUDIES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("directory", STUDIES, ids=lambda directory: directory.name)
def test_stored_study_opens_completely(directory, tmp_path):
    study = run_preflight(directory / "config.yaml")
    assert (study.config.control, study.config.fdr) == ("no", 0.1)
    assert list(study.sheet.samples.index) == ["007", "008", "009", "+a", "+b", "+c"]

    results = Results.read(directory / "results")
    assert results.samples.equals(study.sheet.samples)
    results.write(tmp_path)
    for table in (directory / "results").rglob("*.tsv"):
        assert (
            tmp_path / table.relative_to(directory / "results")
        ).read_text() == table.read_text()
    results.write_report(tmp_path)
    assert "SIM6" in (tmp_path / "report.html").read_text(encoding="utf-8")
