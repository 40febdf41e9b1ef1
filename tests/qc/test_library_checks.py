from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from reads2de import analyze
from reads2de.analysis.qc.checks import PASSED, UNCHECKED, WARNING, run_qc_checks
from reads2de.analysis.qc.metrics import compute_sample_metrics, estimate_bcv
from reads2de.analysis.view import ResultsView
from support.report import analyze_study, read_public_study, simulate_study

LIBRARY_TOPICS = ("Complexity", "Contamination", "Variation", "Sex")
PUBLIC_STUDIES = [
    *("airway", "bottomly", "embryo", "fission", "hammer", "mammary", "pasilla", "pickrell"),
    *("psoriasis", "sultan", "tuch", "yeast_snf2_48rep"),
]


def check_study(counts, sheet):
    return run_qc_checks(ResultsView(analyze_study(counts, sheet, methods=["sseq"])))


def test_sample_metrics_have_the_defined_values():
    results = analyze_study(*simulate_study(names={70: "MT-CO1", 71: "MTOR"}), methods=["sseq"])
    attributes = pd.DataFrame({"contig": "1", "biotype": ""}, results.counts.index)
    attributes.loc["gene72", "contig"], attributes.loc["gene73", "biotype"] = "chrM", "rRNA"
    counts = results.counts["s0"]
    assert compute_sample_metrics(results, attributes).loc["s0"].to_dict() == pytest.approx(
        {
            "counted_reads": counts.sum(),
            "genes_detected": (counts > 0).sum(),
            "top_gene_fraction": counts.nlargest(20).sum() / counts.sum(),
            "mitochondrial_fraction": counts[["MT-CO1", "gene72"]].sum() / counts.sum(),
            "rrna_fraction": counts["gene73"] / counts.sum(),
        }
    )


@pytest.mark.parametrize("replicates", [1, 2, 4])
@pytest.mark.parametrize("failure", ["few genes", "jackpot"])
def test_failed_library_is_flagged(replicates, failure):
    counts, sheet = simulate_study(replicates=replicates)
    assert check_study(counts, sheet)["Complexity"].status == PASSED
    if failure == "few genes":
        counts.iloc[150:, 1] = 0
    else:
        counts.iloc[100:105, 1] *= 1000
    result = check_study(counts, sheet)["Complexity"]
    assert result.status == WARNING
    assert [sample for sample in counts if f"{sample} (" in result.text] == ["s1"]


def test_dominant_genes_of_a_whole_condition_are_not_flagged():
    counts, sheet = simulate_study()
    counts.iloc[100:105, 4:] *= 1000
    assert check_study(counts, sheet)["Complexity"].status == PASSED


def test_mitochondrial_fraction_is_compared_with_replicates():
    counts, sheet = simulate_study(names={100: "mt-Co1"})
    counts.loc["mt-Co1"] = counts.sum() // 7
    assert check_study(counts, sheet)["Contamination"].status == PASSED
    counts.loc["mt-Co1", "s2"] *= 6
    assert "mitochondrial genes in s2 (46%)" in check_study(counts, sheet)["Contamination"].text


@pytest.mark.parametrize("replicates", [2, 6])
@pytest.mark.parametrize("bcv", [0.05, 0.3])
def test_estimate_bcv_recovers_simulated_value(replicates, bcv):
    rng = np.random.default_rng(0)
    size_factors = rng.uniform(0.5, 2, replicates)
    means = rng.uniform(200, 2000, (3000, 1)) * size_factors
    counts = rng.poisson(means * rng.lognormal(0, bcv, means.shape))
    assert estimate_bcv(counts, size_factors) == pytest.approx(bcv, rel=0.1)


@pytest.mark.parametrize(("bcv", "message"), [(0, "technical replicates"), (1.5, "tissues")])
def test_implausible_variation_is_flagged(bcv, message):
    counts, sheet = simulate_study()
    rng = np.random.default_rng(0)
    counts.iloc[:, :4] = rng.poisson(counts[["s0"]].to_numpy() * rng.lognormal(0, bcv, (400, 4)))
    result = check_study(counts, sheet)["Variation"]
    assert result.status == WARNING
    assert message in result.text
    assert "treated" not in result.text


@pytest.mark.parametrize("xist_name", ["XIST", "unrelated"])
def test_sex_is_compared_with_the_sheet(xist_name):
    counts, sheet = simulate_study(names={100: xist_name, 101: "RPS4Y1", 102: "ACTB"})
    counts.iloc[100, ::2], counts.iloc[101, 1::2] = 1, 1
    assert "Sex" not in check_study(counts, sheet)
    assert check_study(counts, sheet.assign(Sex=[*"MFMFMFMF"]))["Sex"].status == PASSED
    assert check_study(counts, sheet.assign(sex=[*"12121212"]))["Sex"].status == UNCHECKED
    text = check_study(counts, sheet.assign(gender=[*"MFMMMF?F"]))["Sex"].text
    assert "genes, s3 is labelled male but appears female. Check" in text


def test_results_without_metrics_omit_their_checks():
    results = replace(analyze_study(*simulate_study(), methods=["sseq"]), sample_metrics=None)
    assert "Complexity" not in run_qc_checks(ResultsView(results))


def test_failed_public_library_is_flagged(public_data):
    directory = public_data / "tables/salmon"
    samples = ["SRR1039508", "SRR1039509", "SRR1039512", "SRR1039513"]
    sheet = pd.DataFrame({"sample": samples, "condition": ["untreated", "dex"] * 2})
    results = analyze(directory, sheet, "untreated", tx2gene=directory / "tx2gene.tsv")
    text = run_qc_checks(ResultsView(results))["Complexity"].text
    assert [sample for sample in samples if sample in text] == ["SRR1039512"]


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC_STUDIES)
def test_public_studies_have_no_failed_library_or_swap(public_data, name):
    results = check_study(*read_public_study(public_data, name))
    assert {results[topic].status for topic in LIBRARY_TOPICS if topic in results} == {PASSED}
    assert results["Labels"].status != WARNING
