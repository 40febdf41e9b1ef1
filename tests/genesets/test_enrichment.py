import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from reads2de.analysis.enrichment import compute_enrichment, match_gene_sets
from reads2de.core.errors import InputError
from reads2de.genesets.overrepresentation import compute_hypergeometric_tail
from reads2de.genesets.readers import read_gene_sets
from support.report import analyze_study, simulate_study

OBO = """format-version: 1.2

[Term]
id: GO:1
name: root: of all
namespace: biological_process

[Term]
id: GO:2
name: child
namespace: biological_process
alt_id: GO:20
is_a: GO:1 ! root

[Term]
id: GO:3
name: part
namespace: biological_process
relationship: part_of GO:2 ! child

[Term]
id: GO:4
name: regulator
namespace: biological_process
relationship: regulates GO:2 ! child

[Term]
id: GO:5
name: obsolete
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


@pytest.fixture(scope="module")
def results():
    return analyze_study(*simulate_study(names={100: "dl", 101: "Dl"}))


def name_genes(rows):
    return [f"gene{row}" for row in rows]


def load_gmt(directory, sets):
    path = directory / "sets.gmt"
    path.write_text("".join("\t".join([name, "na", *genes]) + "\n" for name, genes in sets.items()))
    return read_gene_sets([path], None, None)


def format_gaf_row(symbol, term, relation="involved_in", synonyms=""):
    cells = ["DB", f"id-{symbol}", symbol, relation, term, "", "IEA", "", "P", "", synonyms]
    return "\t".join([*cells, "protein", "taxon:1", "20200101", "DB", "", ""]) + "\n"


def load_ontology(directory, rows, obo=OBO):
    (directory / "go.obo").write_text(obo)
    (directory / "go.gaf.gz").write_bytes(
        gzip.compress("".join(["!gaf-version: 2.2\n", *rows]).encode())
    )
    return read_gene_sets([], directory / "go.obo", directory / "go.gaf.gz")


def run_enrichment(results, gene_sets):
    return compute_enrichment(results, match_gene_sets(results, gene_sets))


def select_gene_list(table, direction="any"):
    return table[(table["method"] == "multide") & (table["direction"] == direction)]


@given(st.data())
def test_hypergeometric_tail_matches_scipy(data):
    gene_count = data.draw(st.integers(1, 60_000))
    list_size, size = data.draw(st.integers(1, gene_count)), data.draw(st.integers(1, gene_count))
    overlap = data.draw(st.integers(max(0, list_size + size - gene_count), min(list_size, size)))
    actual = compute_hypergeometric_tail(
        np.array([overlap]), np.array([size]), list_size, gene_count
    )
    expected = stats.hypergeom.sf(overlap - 1, gene_count, size, list_size)
    assert actual[0] == pytest.approx(expected, rel=1e-8, abs=1e-300)


def test_compute_enrichment_uses_tested_genes_as_background(results, tmp_path):
    rng = np.random.default_rng(3)
    sets = {f"set{index}": name_genes(rng.choice(400, 25, replace=False)) for index in range(60)}
    sets["enriched"] = [*name_genes([*range(15), *range(45, 65)]), "unknown"]
    table = run_enrichment(results, load_gmt(tmp_path, sets))

    tested = results.de["multide"]
    significant = set(tested["gene"][tested["fdr"] <= 0.05])
    expected = {}
    for name, members in sets.items():
        tested_members = set(members) & set(tested["gene"])
        hits = len(tested_members & significant)
        expected[name] = stats.hypergeom.sf(
            hits - 1, len(tested), len(tested_members), len(significant)
        )
    adjusted = dict(zip(sets, stats.false_discovery_control([*expected.values()]), strict=True))
    actual = select_gene_list(table)
    assert actual["term"].iloc[0] == select_gene_list(table, "up")["term"].iloc[0] == "enriched"
    assert "enriched" not in select_gene_list(table, "down")["term"].head(10).tolist()
    assert actual["p_value"].tolist() == pytest.approx([expected[term] for term in actual["term"]])
    assert actual["fdr"].tolist() == pytest.approx([adjusted[term] for term in actual["term"]])
    assert set(actual["genes"].iloc[0].split(", ")) >= set(name_genes(range(15)))


def test_annotations_propagate_over_is_a_and_part_of_only(results, tmp_path):
    rows = [format_gaf_row(name, "GO:3") for name in name_genes(range(4))]
    rows += [format_gaf_row(name, "GO:20") for name in name_genes(range(3, 6))]
    rows += [
        format_gaf_row(name, term) for name in name_genes(range(6, 9)) for term in ("GO:4", "GO:5")
    ]
    rows += [format_gaf_row("gene9", "GO:3", "NOT|involved_in")]
    actual = select_gene_list(run_enrichment(results, load_ontology(tmp_path, rows))).set_index(
        "term"
    )
    assert actual["set_size"].to_dict() == {"GO:1": 6, "GO:2": 6, "GO:3": 4, "GO:4": 3}
    assert actual.loc["GO:1", "name"] == "root: of all"


def test_gaf_synonyms_match_only_if_unique(results, tmp_path):
    rows = [format_gaf_row(f"SYM{row}", "GO:4", synonyms=f"other|gene{row}") for row in range(3)]
    rows += [format_gaf_row("gene10", "GO:3"), format_gaf_row("ALIAS", "GO:4", synonyms="gene10")]
    rows += [
        format_gaf_row("A", "GO:4", synonyms="gene11"),
        format_gaf_row("B", "GO:3", synonyms="gene11"),
    ]
    actual = select_gene_list(run_enrichment(results, load_ontology(tmp_path, rows)))
    assert actual.set_index("term")["set_size"].to_dict() == {"GO:4": 3}


def test_gene_names_match_case_insensitively_unless_ambiguous(results, tmp_path):
    actual = select_gene_list(
        run_enrichment(results, load_gmt(tmp_path, {"set": ["GENE0", "Gene1", "Dl"]}))
    )
    assert actual["set_size"].tolist() == [3]


def test_compute_enrichment_warns_if_no_gene_matches(results, tmp_path, caplog):
    assert run_enrichment(results, load_gmt(tmp_path, {"set": ["x", "y", "z"]})).empty
    assert "No gene of the gene sets" in caplog.text


def test_read_gene_sets_accepts_spreadsheet_export(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_bytes(b'\xef\xbb\xbfTitle\t\t\t\r\nset\t"a, b"\t A \tB\t\t\r\n\t\t\t\t\r\n')
    [actual] = read_gene_sets([path], None, None).gmt_sets
    assert (actual.term, actual.name, actual.members) == ("set", "a, b", {"A", "B"})


def test_read_gene_sets_keeps_a_quoted_tab_in_its_cell(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text('"cell\tcycle"\t"targets of\tE2F1"\tA\tB\n')
    [actual] = read_gene_sets([path], None, None).gmt_sets
    assert (actual.term, actual.name) == ("cell cycle", "targets of E2F1")
    assert actual.members == {"A", "B"}


def test_match_gene_sets_rejects_a_gmt_file_without_descriptions(results, tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("one\tgene1\tgene2\tgene3\tgene4\ntwo\tgene5\tgene6\tgene7\tgene8\n")
    with pytest.raises(InputError, match=r"sets.gmt.*'gene1' in the set 'one'"):
        run_enrichment(results, read_gene_sets([path], None, None))

    path.write_text("GENE1 targets\tgene1\tgene2\tgene3\tgene4\n")
    enrichment = run_enrichment(results, read_gene_sets([path], None, None))
    assert select_gene_list(enrichment)["set_size"].tolist() == [3]


def test_read_gene_sets_treats_unbalanced_quotes_and_long_cells_as_text(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text(f'one\t"5 prime end\tA\tB\ntwo\t{"x" * 200_000}\tC\n"a ""b"""\tna\t"D"\n')
    gene_sets = read_gene_sets([path], None, None).gmt_sets
    assert [gene_set.members for gene_set in gene_sets] == [{"A", "B"}, {"C"}, {"D"}]
    assert (gene_sets[0].name, gene_sets[2].term) == ('"5 prime end', 'a "b"')


@pytest.mark.parametrize(
    ("term", "description", "expected"),
    [
        ("GO:0006955", "immune response", "immune response"),
        ("immune response", "GO:0006955", "immune response (GO:0006955)"),
        ("Cell cycle", "R-HSA-1640170", "Cell cycle (R-HSA-1640170)"),
        ("HALLMARK_HYPOXIA", "https://example.org/hypoxia", "HALLMARK_HYPOXIA"),
        ("Cell cycle", "curated", "Cell cycle"),
    ],
)
def test_read_gene_sets_chooses_a_readable_name(tmp_path, term, description, expected):
    (tmp_path / "sets.gmt").write_text(f"{term}\t{description}\tA\nother\tcurated\tB\n")
    assert read_gene_sets([tmp_path / "sets.gmt"], None, None).gmt_sets[0].name == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"set,na,A,B\n", "line 1.*tabs"),
        (b"", "no gene set"),
        (b'set\t"two\nlines"\tA\tB\n', "line 1.*line break"),
        (b"set\tna\tA\nset\tna\tB\n", "line 2.*duplicate set"),
        ("set\tna\tA\n".encode("utf-16"), "UTF-8"),
        (gzip.compress(b"set\tna\tA\n" * 99)[:-9], "truncated"),
        (gzip.compress(b"set\tna\tA\n")[:10] + b"\xff" * 50, "corrupt"),
        (gzip.compress(b"A" * 10_000_000, 1), "8 MB a line"),
    ],
)
def test_read_gene_sets_rejects_invalid_gmt(tmp_path, content, message):
    (tmp_path / "sets.gmt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_gene_sets([tmp_path / "sets.gmt"], None, None)


@pytest.mark.parametrize(
    ("rows", "obo", "message"),
    [
        (["A\tGO:1\n"], OBO, "line 2.*GAF"),
        ([], OBO, "no annotation"),
        ([format_gaf_row("A", "GO:9")], OBO, "matching pair"),
        ([format_gaf_row("A", "GO:1")], "<html>", r"no \[Term\]"),
        (
            [format_gaf_row("A", "GO:1")],
            OBO.replace("name: root", "is_a: GO:3\nname: r"),
            "ancestor",
        ),
    ],
    ids=["columns", "empty", "unrelated", "not OBO", "cycle"],
)
def test_read_gene_sets_rejects_invalid_ontology(tmp_path, rows, obo, message):
    with pytest.raises(InputError, match=message):
        load_ontology(tmp_path, rows, obo)


def test_read_gene_sets_reads_go_slim(public_data, tmp_path):
    obo = (public_data / "services/go/goslim_generic.obo").read_text()
    sets = load_ontology(tmp_path, [format_gaf_row("A", "GO:0019952")], obo).go_sets
    assert {gene_set.name for gene_set in sets} == {"reproduction", "biological_process"}
