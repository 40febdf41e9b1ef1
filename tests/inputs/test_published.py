import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from reads2de import Results, analyze
from reads2de.analysis.reproduction import add_reproduction
from reads2de.inputs.published import read_published_results
from support.inputs import get_error_message, write_file, write_workbook

GENES = [f"ENSG{number:04}" for number in range(400)]
LOG2FC = np.r_[np.linspace(1.5, 3, 40), np.linspace(-1.5, -3, 40), np.zeros(320)]


@pytest.fixture(scope="module")
def results():
    """The first 80 genes change in "drug", the next 40 in "heat"; the last gene has no reads."""
    rng = np.random.default_rng(1)
    effects = {"mock": 0 * LOG2FC, "drug": LOG2FC, "heat": np.roll(LOG2FC.clip(0), 80)}
    conditions = [name for name in effects for _ in range(3)]
    means = 500 * 2 ** np.array([effects[name] for name in conditions]).T
    means[-1] = 0
    counts = pd.DataFrame(rng.negative_binomial(50, 50 / (50 + means)), GENES, [*"abcdefghi"])
    samples = pd.DataFrame({"condition": conditions}, counts.columns)
    counts["symbol"] = [f"Sym{number}" for number in range(400)]
    return analyze(counts, samples, "mock", methods=["sseq"])


def compare(results, tmp_path, table, **options):
    path = write_file(tmp_path / "published.csv", pd.DataFrame(table).to_csv(**options))
    compared = add_reproduction(results, path)
    genes = compared.reproduction.query("method == 'sseq'")
    return genes.set_index("published_gene"), compared.summary["reproduction"][0]


@pytest.mark.parametrize(
    "text",
    [
        '"","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj"\n"A",9,-1,0.2,5,0.001,0.01\n',
        "logFC\tlogCPM\tF\tPValue\tFDR\nA\t-1\t5\t9\t0.001\t0.01\n",
        "Genes with FDR < 0.05;;\nID;logFC;AveExpr;t;P.Value;adj.P.Val;B\nA;-1,0;5;9;1e-3;0,01;2\n",
        "Gene,Fold change,p-value,FDR p-value\nA,-2,0.001,0.01\nSee the methods.\n",
        "Gene symbol,FC,-log10(p value),Adjusted P value\nA,0.5,3,<0.01\n",
        "Gene,Fold change,Regulation,padj,qvalue\nA,2,down,0.01,0.005\n",
        "gene_id\tsample_1\tsample_2\tlog2(fold_change)\tp_value\tq_value\tsignificant\n"
        "A\twt\tko\t-1\t0.001\t0.01\tyes\n",
    ],
    ids=["DESeq2", "edgeR", "limma", "signed ratio", "ratio", "unsigned ratio", "Cuffdiff"],
)
def test_read_published_results_recognizes_formats(tmp_path, text):
    (comparison,) = read_published_results(write_file(tmp_path / "t.txt", text))
    assert comparison.names.iloc[:, 0].tolist() == ["A"]
    assert comparison.statistics[["log2fc", "fdr"]].to_numpy().tolist() == [[-1, 0.01]]


def test_read_published_results_splits_worksheets_and_column_groups(tmp_path):
    wide = [["gene", "logFC_6h", "FDR_6h", "logFC_24h", "FDR_24h"], ["A", 1, 0.1, 2, 0.2]]
    legend = [["logFC", "log2 fold change"], ["FDR", "by edgeR"]]
    single = [["Table S2"], [], ["gene", "logFC"], ["B", 3]]
    path = write_workbook(tmp_path / "t.xlsx", notes=legend, time=wide, ko=single)
    log2fc = {item.name: item.statistics["log2fc"].item() for item in read_published_results(path)}
    assert log2fc == {"time: 6h": 1, "time: 24h": 2, "ko": 3}


def test_read_published_results_splits_lists_by_direction(tmp_path):
    path = write_file(tmp_path / "t.csv", "Upregulated,Down-regulated\nA,B\n,C\n")
    lists = {item.name: item.names.iloc[:, 0].tolist() for item in read_published_results(path)}
    assert lists == {"t.csv: Upregulated": ["A"], "t.csv: Down-regulated": ["B", "C"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gene,logFC,FDR\nA,1,0.1\nB,high,0.1\n", "row 3, column 'logFC': 'high'"),
        ("gene,logFC,FDR\nA,1,12\n", "'12' is not a valid fdr"),
        ("gene,logFC,FDR,logFC,FDR\nA,1,0.1,2,0.1\n", "more than one column 'logFC'"),
        ("gene,a,b,c,d,e\nA,1,2,3,4,5\n", "no column of fold changes"),
        ("gene,logFC\n", "lists no genes"),
        ("gene,logFC\nother,1\n", "Set `symbols`"),
    ],
)
def test_add_reproduction_explains_invalid_table(results, tmp_path, text, expected):
    path = write_file(tmp_path / "t.csv", text)
    assert expected in get_error_message(add_reproduction, results, path)


@pytest.mark.parametrize("sign", [1, -1])
def test_add_reproduction_gives_reason_for_each_miss(results, tmp_path, sign):
    table = pd.DataFrame({"logFC": LOG2FC, "FDR": np.where(LOG2FC, 0.001, 0.9)}, GENES)
    tests = results.de["sseq"].query("condition == 'drug' and fdr > 0.5 and log2fc > 0")
    unchanged = tests["gene"].iloc[0]
    table.loc[["ENSG0000", "ENSG0399", unchanged]] = [[-2, 0.01], [2, 0.01], [2, 0.01]]
    table.loc["ENSG9999"], table.loc["ENSG0001", "FDR"] = [2, 0.01], 0.5
    table["logFC"] *= sign
    genes, summary = compare(results, tmp_path, table)
    expected = {
        "ENSG0000": "opposite direction",
        "ENSG0001": "significant only here",
        "ENSG0002": "recovered",
        "ENSG0399": "too few reads",
        "ENSG9999": "not in the annotation",
        unchanged: "not significant",
    }
    assert genes.loc[list(expected), "outcome"].to_dict() == expected
    assert (summary["status"], summary["comparison"]) == ("reproduced", "drug vs mock")
    assert (summary["is_reversed"], summary["outcomes"]["recovered"]) == (sign < 0, 78)
    assert summary["log2fc_slope"] == pytest.approx(0.95, abs=0.1)


def test_add_reproduction_selects_comparison_of_gene_list(results, tmp_path):
    symbols = [f"SYM{number}" for number in range(80, 120)]
    _, summary = compare(results, tmp_path, symbols, index=False, header=False)
    assert (summary["status"], summary["comparison"]) == ("reproduced", "heat vs mock")
    assert (summary["recovered_fraction"], summary["sign_agreement"]) == (1, None)


def test_add_reproduction_does_not_confirm_random_genes(results, tmp_path):
    rng = np.random.default_rng(2)
    for _ in range(10):
        table = {"gene": rng.permutation(GENES), "logFC": LOG2FC, "FDR": np.where(LOG2FC, 0, 1)}
        assert compare(results, tmp_path, table)[1]["status"] == "not reproduced"


def test_results_with_reproduction_round_trip(results, tmp_path):
    path = write_file(tmp_path / "007", "gene,logFC\nSym1,2\n007,1\n")
    compared = add_reproduction(results, path)
    compared.write(tmp_path / "results")
    stored = Results.read(tmp_path / "results")
    pd.testing.assert_frame_equal(stored.reproduction, compared.reproduction, check_dtype=False)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with edgeR")
def test_add_reproduction_recognizes_edger_on_airway(public_data, tmp_path):
    directory = public_data / "counts" / "airway"
    script = """
        library(edgeR)
        x <- read.delim("counts.tsv.gz", row.names = 1)
        s <- read.delim("samples.tsv")
        treated <- s$condition != "untreated"
        swapped <- s$subject %in% unique(s$subject)[1:2]
        designs <- list(true = model.matrix(~ s$subject + treated),
                        shuffled = model.matrix(~ xor(treated, swapped)),
                        subjects = model.matrix(~ treated + swapped))
        for (name in names(designs)) {
            design <- designs[[name]]
            y <- DGEList(x[s$sample])
            y <- estimateDisp(calcNormFactors(y[filterByExpr(y, design), ]), design)
            test <- glmLRT(glmFit(y, design))
            write.csv(topTags(test, Inf), file.path(commandArgs(TRUE), paste0(name, ".csv")))
        }
    """
    subprocess.run(["Rscript", "-e", script, tmp_path], cwd=directory, check=True)
    files = [directory / name for name in ("counts.tsv.gz", "samples.tsv")]
    results = analyze(*files, "untreated", symbols=directory / "symbols.tsv.gz")
    table = pd.read_csv(tmp_path / "true.csv", index_col=0).join(results.symbols)
    rows = table.assign(logFC=-table["logFC"]).query("symbol != ''")[["symbol", "logFC", "FDR"]]
    title = [["Table S1: untreated against dexamethasone, FDR by edgeR"], [], list(rows)]
    write_workbook(tmp_path / "reversed.xlsx", S1=title + rows.to_numpy().tolist())
    for name, expected in {
        "true.csv": ("reproduced", False),
        "reversed.xlsx": ("reproduced", True),
        "shuffled.csv": ("not reproduced", False),
        "subjects.csv": ("not reproduced", False),
    }.items():
        summaries = add_reproduction(results, tmp_path / name).summary["reproduction"]
        assert {(item["status"], item["is_reversed"]) for item in summaries} == {expected}
