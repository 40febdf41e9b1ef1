"""`de`, `init`, `demo` and the Python API, on a small table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reads2de
from reads2de.cli import main
from reads2de.core.output_directory import lock_directory
from support.studies import read_contents, read_tables, run_reads2de

SAMPLES = pd.DataFrame({"sample": list("abcdef"), "condition": ["t"] * 3 + ["z"] * 3})


@pytest.fixture
def counts():
    rng = np.random.default_rng(5)
    means = np.outer(rng.uniform(100, 900, 200), np.ones(6))
    means[0, :3] *= 8
    genes = pd.Index([f"g{number}" for number in range(200)], name="gene")
    return pd.DataFrame(rng.negative_binomial(50, 50 / (50 + means)), genes, list("abcdef"))


@pytest.fixture
def files(counts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts.to_csv("counts.tsv", sep="\t")
    SAMPLES.to_csv("sheet.csv", index=False)
    return ["--counts", "counts.tsv", "--samples", "sheet.csv", "--control", "z"]


def test_analyze_matches_de_and_results_read_back(counts, files):
    assert main(["de", *files, "--out", "out", "--no-report"]) == 0
    stored = reads2de.Results.read("out")
    fresh = reads2de.analyze(counts, SAMPLES, control="z")
    for name, table in fresh.de.items():
        pd.testing.assert_frame_equal(stored.de[name], table, check_dtype=False)
    pd.testing.assert_frame_equal(stored.counts, counts)
    assert stored.summary["methods"] == fresh.summary["methods"]
    assert fresh.de["multide"]["log2fc_t"][0] == pytest.approx(3, abs=0.6)


@pytest.mark.slow
def test_de_replaces_own_files_and_keeps_edited_ones(files, tmp_path, caplog):
    assert main(["de", *files, "--out", "out"]) == 0
    for name in ("figures/mine.svg", "results.xlsx", "counts.tsv"):
        (tmp_path / "out" / name).write_text("mine")
    assert main(["de", *files, "--out", "out", "--method", "sseq", "--no-report"]) == 0
    contents = {str(path): content for path, content in read_contents(Path("out")).items()}
    assert contents["out/figures/mine.svg"] == contents["out/results.xlsx"] == b"mine"
    assert next(Path("out").glob("backup/*/counts.tsv")).read_text() == "mine"
    assert "out/de/sseq.tsv" in contents
    assert not {"out/de/multide.tsv", "out/report.html"} & contents.keys()
    assert "results.xlsx was edited" in caplog.text
    assert "Moved to out/backup" in caplog.text


def test_de_does_not_overwrite_its_input(files, tmp_path, capsys):
    assert main(["de", *files, "--out", "results", "--no-report"]) == 0
    previous = read_tables(tmp_path), Path("counts.tsv").read_bytes()
    assert main(["de", *files, "--out", ".", "--no-report"]) == 2
    own_counts = ["--counts", "results/counts.tsv"]
    assert main(["de", *files, *own_counts, "--out", "results", "--no-report"]) == 2
    assert "counts.tsv, which the results would overwrite" in capsys.readouterr().err
    assert (read_tables(tmp_path), Path("counts.tsv").read_bytes()) == previous


def test_de_rejects_locked_output_directory(files, tmp_path):
    with lock_directory(tmp_path / "out"):
        process = run_reads2de("de", *files, "--out", "out", status=1)
    assert "Another run" in process.stderr
    assert main(["de", *files, "--out", "out", "--no-report"]) == 0


def test_analyze_applies_symbols_gene_sets_and_condition(counts, tmp_path):
    (tmp_path / "symbols.tsv").write_text(
        "gene\tsymbol\n" + "".join(f"g{n}\tS{n}\n" for n in range(9))
    )
    (tmp_path / "sets.gmt").write_text("set\t\tS0\tS1\tS2\n")
    results = reads2de.analyze(
        counts,
        SAMPLES.rename(columns={"condition": "drug"}),
        control="z",
        condition="drug",
        symbols=tmp_path / "symbols.tsv",
        gene_sets=tmp_path / "sets.gmt",
    )
    assert results.de["multide"]["symbol"][0] == "S0"
    assert set(results.enrichment["genes"]) == {"S0"}


def test_analyze_names_settings_that_no_method_uses(counts, caplog):
    reads2de.analyze(counts, SAMPLES, control="z", methods="multide", pattern_genes=50)
    assert "pattern_genes is set, but is not used by multide" in caplog.text
    reads2de.analyze(counts, SAMPLES, control="z", methods="multide-2016", comparisons=["z", "t"])
    assert "comparisons is set, but is not used by multide-2016" in caplog.text


@pytest.mark.slow
def test_methods_text_names_the_normalization_that_ran(counts, tmp_path):
    counts = counts.mask(np.arange(200)[:, None] % 6 == np.arange(6), 0)  # a zero in every gene
    results = reads2de.analyze(counts, SAMPLES, control="z", normalization="median-of-ratios")
    results.write_report(tmp_path)
    assert results.summary["normalization"] == "tmm"
    assert "trimmed mean of M-values" in (tmp_path / "methods.txt").read_text()


@pytest.mark.parametrize("name", ["config.yaml", "samples.tsv", "results/counts.tsv"])
def test_init_and_demo_overwrite_nothing(files, tmp_path, name):
    user_file = tmp_path / "study" / name
    user_file.parent.mkdir(parents=True)
    user_file.write_text("mine")
    previous = read_contents(tmp_path)
    assert main(["init", "study", *files]) == 2
    assert main(["demo", "study"]) == 2
    assert read_contents(tmp_path) == previous


def test_init_reuses_sheet_in_study_directory(files, tmp_path):
    assert main(["init", ".", *files]) == 0
    assert main(["init", ".", *files]) == 0
    assert "sheet.csv" in (tmp_path / "config.yaml").read_text()
    assert main(["check", "."]) == 0


def test_failed_init_leaves_no_file(files, tmp_path, capsys):
    assert main(["init", "study", *files, "--control", "y"]) == 2
    assert "'y'" in capsys.readouterr().err
    assert main(["init", "study", *files]) == 0
