import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array

from reads2de import Results
from reads2de.genesets.rank_test import run_rank_test
from support.report import analyze_study, simulate_study

GENE_COUNT, SET_SIZE = 2000, 20


def simulate_null(rng, set_count, correlations, residual_df=4):
    """Return scores, residuals and disjoint sets whose genes have the given correlations."""
    values = rng.normal(size=(GENE_COUNT, residual_df + 1))
    members = np.eye(GENE_COUNT // SET_SIZE).repeat(SET_SIZE, axis=1)[:set_count]
    loadings = np.sqrt(correlations / (1 - correlations))[:, None]
    values += members.T @ (loadings * rng.normal(size=(set_count, residual_df + 1)))
    return values[:, 0], values[:, 1:], residual_df, csr_array(members)


def test_statistic_is_wilcoxons_without_correlation():
    scores, residuals, df, members = simulate_null(np.random.default_rng(0), 1, np.zeros(1))
    scores = scores.round(1)  # with ties
    result = run_rank_test(scores, np.zeros_like(residuals), df, members)
    expected = stats.mannwhitneyu(scores[:SET_SIZE], scores[SET_SIZE:], use_continuity=False)
    assert 2 * stats.norm.sf(abs(result.statistics[0])) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    "correlations",
    [np.full(1, 0.3), np.full(100, 0.3), np.linspace(0, 0.4, 50), np.repeat([0, 0.5], [95, 5])],
    ids=["one set", "equal", "varied", "few correlated"],
)
def test_correlated_null_sets_hold_the_error_rate(correlations):
    rng = np.random.default_rng(1)
    p_values = np.array(
        [
            run_rank_test(*simulate_null(rng, len(correlations), correlations)).p_values
            for _ in range(200)
        ]
    )
    assert (p_values < 0.05).mean() < 0.07
    assert (p_values.min(axis=1) < 0.05 / len(correlations)).mean() < 0.1


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rng = np.random.default_rng(2)
    sets = {f"random{index}": rng.choice(400, 20, replace=False) for index in range(60)}
    sets |= {"induced": range(20), "repressed": range(20, 40), "all": range(400)}
    path = tmp_path_factory.mktemp("sets") / "sets.gmt"
    path.write_text(
        "\n".join("\t".join([name, "", *map("gene{}".format, sets[name])]) for name in sets)
    )
    names = {100: "id1|TWICE", 101: "id2|TWICE"}
    return analyze_study(*simulate_study(("a", "b", "c"), names=names), gene_sets=[path])


def test_analyze_tests_gene_sets_in_each_comparison(results):
    table = results.gene_set_tests
    for method in results.de:
        significant = table[(table["method"] == method) & (table["fdr"] <= 0.05)]
        assert {
            *significant[["condition", "versus", "term", "direction"]].itertuples(False, None)
        } == {
            ("c", "a", "induced", "up"),
            ("c", "a", "repressed", "down"),
        }
    assert table["p_value"].notna().all()


def test_rank_files_have_unique_names_in_descending_order(results, tmp_path):
    results.write(tmp_path)
    for stem in ("multide-2-c-vs-a", "sseq-2-c-vs-a"):
        ranks = pd.read_csv(tmp_path / f"ranks/{stem}.rnk", sep="\t", comment="#", header=None)
        assert ranks[0].is_unique
        assert "TWICE" in set(ranks[0])
        assert (ranks[1].diff().dropna() < 0).all()
        assert set(ranks[0].tail(20)) == {f"gene{row}" for row in range(20, 40)}
    stored = Results.read(tmp_path)
    assert stored.ranks.keys() == results.ranks.keys()
    pd.testing.assert_frame_equal(stored.ranks[stem], results.ranks[stem])
    pd.testing.assert_frame_equal(stored.gene_set_tests, results.gene_set_tests)
