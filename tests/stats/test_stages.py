"""Gene selection, normalization and the tables, through `analyze`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import reads2de
from reads2de.core.errors import InputError
from reads2de.inputs.gene_properties import read_gene_properties
from support.statistics import (
    analyze_counts,
    draw_counts,
    make_true_log2fc,
    read_public,
    simulate_counts,
)


def select_significant(table, column="fdr"):
    return set(table["gene"][table[column] <= 0.05])


def compute_false_fraction(genes, changed_count):
    return np.mean([int(gene[1:]) >= changed_count for gene in genes])


def test_analyze_tests_expressed_genes_and_flags_those_of_the_filter():
    counts, factors = simulate_counts("aaabbb", gene_count=600, log_means=(0, 7))
    counts[-1] = np.rint(factors * [0, 0, 0, 900, 1000, 1100])
    counts[-2] = np.rint(factors * [33, 35, 37, 66, 70, 68])
    methods = ["multide", "sseq", "multide-2016"]
    results = analyze_counts(counts, "aaabbb", methods=methods)
    restricted = analyze_counts(counts, "aaabbb", methods=methods, tested_genes="max-count")
    passes = (counts[:, :3].max(axis=1) > 50) & (counts[:, 3:].max(axis=1) > 50)
    expected = results.counts.index[passes].tolist()
    for method in methods[:2]:
        table = results.de[method]
        assert table["gene"][table["passes_max_count"] == 1].tolist() == expected
        assert restricted.de[method]["gene"].tolist() == expected
        assert {"g599", *results.counts.index[counts.mean(axis=1) >= 3]} <= set(table["gene"])
        assert "g599" in select_significant(table)
    pd.testing.assert_frame_equal(results.de["multide-2016"], restricted.de["multide-2016"])
    assert results.de["multide-2016"]["gene"].tolist() == expected
    assert results.summary["genes"]["tested"] == len(results.de["multide"])

    switched = results.switched.set_index("gene")
    assert switched.loc["g599", "on_in"] == "b"
    assert "g598" not in switched.index
    columns = ["mean", "p_value", "fdr", "log2fc_b"]
    main_rows = results.de["multide"].set_index("gene").loc[switched.index]
    pd.testing.assert_frame_equal(switched[columns], main_rows[columns])


def test_analyze_selects_genes_without_using_labels():
    counts, _ = simulate_counts("aaabbb", gene_count=300, log_means=(-1, 4))
    tables = [
        analyze_counts(counts, labels, methods=["multide"]).de["multide"]
        for labels in ("aaabbb", "abbbab")
    ]
    assert tables[0]["gene"].equals(tables[1]["gene"])


def test_analyze_gives_results_for_a_shallow_study():
    counts, _ = simulate_counts("aaaabbbb", gene_count=600, log_means=(0, 2.3))
    counts = np.minimum(counts, 50)
    assert len(select_significant(analyze_counts(counts, "aaaabbbb").de["multide"])) > 10
    with pytest.raises(InputError, match=r"multide-2016 requires.*Lower max_count_above"):
        analyze_counts(counts, "aaaabbbb", methods=["multide-2016"])


def test_analyze_holds_the_fdr_when_30_percent_of_genes_fall():
    means = np.exp(np.random.default_rng(0).uniform(3, 8, (4000, 1))) * np.ones(6)
    means[:1200, 3:] /= 2.8
    for table in analyze_counts(draw_counts(means, dispersion=0.06), "aaabbb").de.values():
        genes = select_significant(table)
        assert len(genes) > 950
        assert compute_false_fraction(genes, 1200) < 0.06
        assert abs(table.filter(like="log2fc")[1200:].median().item()) < 0.05


def test_analyze_normalizes_by_control_genes():
    means = np.exp(np.random.default_rng(0).uniform(4, 8, (600, 1))) * np.ones(6)
    means[:500, 3:] *= 4
    controls = [*(f"g5{digit}?*" for digit in range(10)), "g599"]
    counts = draw_counts(means, dispersion=0.02)
    table = analyze_counts(counts, "aaabbb", control_genes=controls).de["multide"]
    assert_allclose(table["log2fc_b"].groupby(table.index >= 500).median(), [2, 0], atol=0.1)
    assert compute_false_fraction(select_significant(table), 500) < 0.05
    with pytest.raises(InputError, match="control_genes names 'ERCC-"):
        analyze_counts(counts, "aaabbb", control_genes=["ERCC-*", "g1"])


def test_analyze_removes_gc_and_length_bias(tmp_path):
    rng = np.random.default_rng(0)
    gc, length = rng.uniform(0.3, 0.7, 2000), rng.integers(300, 9000, 2000)
    bias = np.outer(np.abs(gc - 0.5), [0, 0, 0, 5, 6, 5]) + np.outer(
        np.log(length / 3000), [0, 0.1, 0, 0.3, 0.3, 0.4]
    )
    counts, _ = simulate_counts("aaabbb", dispersion=0.01, other_effects=bias)
    path = tmp_path / "genes.csv"
    frame = pd.DataFrame({"length": length, "Gene % GC content": 100 * gc}).rename(
        index="g{}".format
    )
    frame[::-1].rename_axis("Gene stable ID").to_csv(path)
    settings = {"methods": ["multide"], "within_lane_normalization": True}
    table = analyze_counts(counts, "aaabbb", gene_properties=path, **settings).de["multide"]
    assert np.std(table["log2fc_b"] - make_true_log2fc()) < 0.2
    assert compute_false_fraction(select_significant(table), 200) < 0.09
    with pytest.raises(InputError, match="Set gene_properties"):
        analyze_counts(counts, "aaabbb", **settings)


def test_read_gene_properties_accepts_local_number_formats_and_names_bad_cells(tmp_path):
    path, genes = tmp_path / "genes.csv", pd.Index(["ENSG01.4", "ENSG02.1", "other"])
    path.write_text("name;gene_id;GC;length\nx;ENSG02;41,5 %;1.200\ny;ENSG01;NA;850,5\n")
    expected = [[np.nan, 850.5], [41.5, 1200], [np.nan, np.nan]]
    assert_allclose(read_gene_properties(path, genes), expected)
    path.write_text("gene,length\nENSG01,long\n")
    with pytest.raises(InputError, match="row 2: 'length' is 'long'"):
        read_gene_properties(path, genes)


@pytest.mark.slow
@pytest.mark.parametrize("condition_count", [6, 12, 50])
def test_sseq_counts_significant_genes_at_the_nominal_fdr(condition_count):
    rng = np.random.default_rng(0)
    means = np.exp(rng.uniform(4, 8, (2000, 1))) * np.ones(condition_count)
    means[:200] *= rng.lognormal(0, 1, (200, condition_count))
    labels = np.repeat(["a", *(f"c{index}" for index in range(1, condition_count))], 3)
    results = analyze_counts(draw_counts(means.repeat(3, axis=1)), labels, methods=["sseq"])
    genes = select_significant(results.de["sseq"], "gene_fdr")
    assert results.summary["methods"]["sseq"]["significant"] == len(genes) > 120
    assert compute_false_fraction(genes, 200) < 0.08


def read_public_study(public_data, study):
    counts = read_public(public_data, study, "counts.tsv.gz", index_col=0, dtype={0: str})
    sheet = read_public(public_data, study, "samples.tsv", index_col="sample")
    return counts[sheet.index], sheet


@pytest.mark.slow
def test_analyze_finds_the_most_induced_genes_of_airway(public_data):
    results = reads2de.analyze(*read_public_study(public_data, "airway"), "untreated")
    zbtb16_and_alox15b = {"ENSG00000109906", "ENSG00000179593"}
    for table in results.de.values():
        assert zbtb16_and_alox15b <= select_significant(table)
        large = table[table.filter(like="log2fc").abs().max(axis=1) > 3]
        assert len(select_significant(large)) >= 46  # edgeR's count of genes over 8-fold


@pytest.mark.slow
def test_sseq_tests_the_marker_genes_of_mammary_cell_types(public_data):
    counts, sheet = read_public_study(public_data, "mammary")
    pair = ["luminal_virgin", "basal_virgin"]
    results = reads2de.analyze(counts, sheet, "basal_virgin", methods=["sseq"], comparisons=[pair])
    means = results.normalized_counts.T.groupby(sheet["condition"]).mean().T[pair]
    markers = means.index[(means.max(axis=1) > 200) & (means.max(axis=1) > 50 * means.min(axis=1))]
    table = results.de["sseq"].set_index("gene").loc[markers]
    assert (table["passes_max_count"] == 0).sum() > 74
    assert (table["fdr"] <= 0.05).mean() > 0.97


@pytest.mark.slow
def test_analyze_is_hardly_changed_by_a_library_at_1_percent_depth(public_data):
    counts, sheet = read_public_study(public_data, "airway")
    before = reads2de.analyze(counts, sheet[["condition"]], "untreated")
    counts["shallow"] = np.random.default_rng(0).binomial(counts.iloc[:, 0], 0.01)
    sheet.loc["shallow", "condition"] = "shallow"
    after = reads2de.analyze(counts, sheet[["condition"]], "untreated")
    pairs = after.de["sseq"].query("condition == 'dex'")
    for table, method, overlap in ((pairs, "sseq", 0.9), (after.de["multide"], "multide", 0.8)):
        expected = select_significant(before.de[method])
        assert len(expected & select_significant(table)) > overlap * len(expected)
    assert len(select_significant(pairs)) < 1.1 * len(select_significant(before.de["sseq"]))
