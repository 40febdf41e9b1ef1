from dataclasses import replace

import pytest

from reads2de.analysis.qc.checks import WARNING, run_qc_checks
from reads2de.analysis.qc.housekeeping import check_housekeeping, select_stable_genes
from reads2de.analysis.qc.organisms import ORGANISMS
from reads2de.analysis.view import ResultsView
from support.report import analyze_study, read_public_study, simulate_study


def analyze_named_genes(names, **options):
    return analyze_study(*simulate_study(names=names), methods=["multide"], **options)


def get_qc_result(results):
    return run_qc_checks(ResultsView(results))["Housekeeping"]


def test_check_housekeeping_assigns_a_status_to_each_gene():
    results = analyze_named_genes({100: "ACTB", 0: "GAPDH", 40: "NONO", 50: "PGK1"})
    table = results.housekeeping.set_index("symbol")
    assert table["verdict"].to_dict() == {
        "ACTB": "stable",
        "GAPDH": "changed",
        "NONO": "changed",
        "PGK1": "filtered",
        "PPIH": "absent",
    }
    tested = results.de["multide"].set_index("gene")
    assert table.loc["ACTB", "p_value"] == tested.loc["ACTB", "p_value"]
    assert table["p_value"].isna().tolist() == [False, False, False, True, True]
    assert get_qc_result(results).status == WARNING
    assert "GAPDH" in get_qc_result(results).text


def test_significant_change_under_twofold_passes():
    results = analyze_study(
        *simulate_study(names={0: "ACTB"}, fold=1.6, replicates=8), methods=["multide"]
    )
    assert results.housekeeping["verdict"][0] == "small change"
    assert get_qc_result(results).status == "passed"


def test_symbols_match_completely_and_case_insensitively():
    names = {100: "LACTB", 101: "ACTB2", 102: "id1|actb", 103: "id2|ACTB"}
    table = analyze_named_genes(names, housekeeping=["Actb"]).housekeeping
    assert table["gene"].tolist() == ["id1|actb", "id2|ACTB"]


@pytest.mark.parametrize("names", [{}, {50: "ACTB"}], ids=["absent", "filtered"])
def test_status_is_unchecked_if_no_gene_was_tested(names):
    assert get_qc_result(analyze_named_genes(names)).status == "unchecked"


@pytest.mark.parametrize("organism", ORGANISMS, ids=lambda organism: organism.name)
@pytest.mark.parametrize("naming", ["symbols", "ids"])
def test_organism_is_detected_from_gene_names(organism, naming):
    defaults = organism.housekeeping
    names = defaults if naming == "symbols" else [ids[0] for ids in defaults.values()]
    table = analyze_named_genes(dict(enumerate(names, 100))).housekeeping
    assert table["symbol"].tolist() == list(defaults)
    assert table["p_value"].notna().all()


def test_organism_setting_selects_default_genes():
    table = analyze_named_genes(
        {100: "ACTB"}, organism="Saccharomyces cerevisiae S288C"
    ).housekeeping
    assert table["query"][0] == "ACT1"


@pytest.mark.parametrize(
    ("id_format", "options"),
    [("SPAC{}.01", {}), ("ENSRNOG{:011}", {}), ("gene{}", {"organism": "Sus scrofa"})],
)
def test_default_genes_are_not_applied_to_another_species(id_format, options):
    names = {row: id_format.format(row) for row in range(400)} | {100: "x|ACTB", 101: "y|act1"}
    results = analyze_named_genes(names, **options)
    assert results.housekeeping.empty
    assert get_qc_result(results).status == "unchecked"


def test_twofold_change_outranks_a_significant_small_change():
    results = analyze_study(
        *simulate_study(("a", "b", "c")), methods=["sseq"], housekeeping="gene99"
    )
    is_listed = results.de["sseq"]["gene"] == "gene99"
    results.de["sseq"].loc[is_listed, ["log2fc", "fdr"]] = [[0.5, 0.001], [1.13, 0.2]]
    results = replace(results, housekeeping=check_housekeeping(results))
    assert results.housekeeping[["log2fc", "verdict"]].to_numpy().tolist() == [[1.13, "uncertain"]]
    assert get_qc_result(results).status == WARNING


def test_symbol_matches_versioned_id():
    table = analyze_named_genes({100: "ENSG00000111640.15"}, housekeeping=["gapdh"]).housekeeping
    assert table["gene"].tolist() == ["ENSG00000111640.15"]


def test_row_numbers_do_not_match_ncbi_ids():
    numbered = {row: str(row) for row in range(400)}
    assert analyze_named_genes(numbered).housekeeping.empty
    assert analyze_named_genes(numbered | {399: "100287102"}).housekeeping["gene"][0] == "60"


def test_check_housekeeping_reports_worst_comparison():
    results = analyze_study(
        *simulate_study(("a", "b", "c"), names={0: "ACTB"}), housekeeping=["ACTB"]
    )
    rows = results.housekeeping[["method", "condition", "verdict"]].to_numpy().tolist()
    assert rows == [["multide", "c", "changed"], ["sseq", "c", "changed"]]


def test_select_stable_genes_excludes_significant_genes():
    stable = select_stable_genes(analyze_named_genes({}))
    assert len(stable) == 10
    assert stable["variation"].is_monotonic_increasing
    assert all(int(gene.removeprefix("gene")) >= 60 for gene in stable["gene"])


@pytest.mark.parametrize(
    ("name", "match_count"), [("airway", 5), ("pasilla", 5), ("tuch", 3), ("yeast_snf2_48rep", 5)]
)
@pytest.mark.slow
def test_default_genes_match_ids_of_public_tables(public_data, name, match_count):
    table = analyze_study(*read_public_study(public_data, name), methods=["multide"]).housekeeping
    assert (table["verdict"] != "absent").sum() == match_count
