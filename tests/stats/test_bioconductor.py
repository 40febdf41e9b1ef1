import io
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from reads2de import InputError, analyze
from reads2de.stats.methods import load_method
from support.report import simulate_study

ODD_LABELS = ('a "1" `x`', "stop('b'); \\", "=é + c-1")


@pytest.fixture(params=["edger", "deseq2"])
def method(request):
    if not shutil.which("Rscript") or load_method(request.param).check_installation():
        pytest.skip(f"R or its package {request.param} is not installed")
    return request.param


def run_manual_session(method, counts, sheet, formula, directory):
    counts.to_csv(directory / "counts.tsv", sep="\t")
    sheet.to_csv(directory / "samples.tsv", sep="\t", index=False)
    script = Path(__file__).with_name("manual_session.R")
    command = ["Rscript", script, load_method(method).title, "counts.tsv", "samples.tsv", formula]
    output = subprocess.check_output(command, cwd=directory, text=True)
    return pd.read_csv(io.StringIO(output), sep="\t").dropna(subset="log2fc")


def assert_columns_match(actual, expected, **columns):
    assert actual["gene"].tolist() == expected.index.tolist()
    for actual_name, expected_name in columns.items():
        assert actual[actual_name].to_numpy() == pytest.approx(
            expected[expected_name].to_numpy(), rel=1e-3, abs=1e-5, nan_ok=True
        )


@pytest.mark.slow
def test_results_match_a_manual_session_and_labels_stay_text(method, tmp_path):
    counts, sheet = simulate_study(("a", "b", "c"), replicates=3)
    sheet["batch"] = ["x", "y", "z"] * 3
    expected = run_manual_session(method, counts, sheet, "~ batch + condition", tmp_path)
    sheet["condition"] = sheet["condition"].map(dict(zip("abc", ODD_LABELS, strict=True)))
    results = analyze(counts, sheet, ODD_LABELS[0], methods=[method], housekeeping=["gene0"])
    table = results.de[method]
    assert table["condition"].unique().tolist() == list(ODD_LABELS[1:])
    actual = table[table["condition"] == ODD_LABELS[2]]
    assert_columns_match(
        actual, expected, log2fc="log2fc", p_value="p_value", fdr="fdr", gene_p_value="term_p_value"
    )
    assert results.housekeeping[["method", "verdict"]].to_numpy().tolist() == [[method, "changed"]]
    assert load_method(method).title in results.summary["versions"]


def test_missing_rscript_is_reported_with_the_package_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs Rscript.*r-bioc-deseq2"):
        analyze(*simulate_study(), "control", methods=["multide", "deseq2"])


def test_methods_are_skipped_without_replicates():
    results = analyze(*simulate_study(replicates=1), "control", methods=["sseq", "edger"])
    assert "needs replicates" in results.summary["skipped"]["edger"]
