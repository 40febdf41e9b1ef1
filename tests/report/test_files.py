"""The page, the figures, the methods and the workbook, as files."""

import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from reads2de import Results
from reads2de.analysis.view import ResultsView
from reads2de.report import page, workbook
from reads2de.report.charts.canvas import estimate_text_width, truncate_label, use_chart_style
from reads2de.report.charts.result_plots import plot_effects, plot_overview
from reads2de.report.methods_text import describe_methods, list_references
from reads2de.report.xlsx import write_xlsx
from reads2de.stats.methods import METHODS
from support.report import analyze_study, simulate_study, write_gene_set


def write_and_parse(results, directory):
    """Write the report, and return the page's text and the figures' names."""
    page.write_report(results, directory)
    markup = (directory / "report.html").read_text().partition("<main>")[2].partition("</main>")[0]
    text = " ".join(re.sub("<[^>]*>", " ", markup).split())
    assert not re.search(r"\b(nan|inf|None\b(?! of))\b", text)
    for figure in (directory / "figures").glob("*.svg"):
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        ElementTree.parse(figure)
    return text, {figure.stem for figure in (directory / "figures").iterdir()}


def add_read_quality(results):
    shared = {"layout": "paired", "fragments": 1000, "aligned": 900, "assigned": 800}
    shared |= {"no_feature": 50, "ambiguous": 20, "low_quality": 0, "not_unique": 30}
    shared |= {"not_aligned": 100, "strandedness": "reverse", "strandedness_source": "inferred"}
    shared |= {"forward_share": 0.02, "read_length": 75, "q30_share": 0.9, "gc_share": 0.5}
    runs = {"sample": results.samples.index, "run": "1", "adapter_share": 0.2, "trimmed": "yes"}
    summary = results.summary
    summary["settings"] |= {"aligner": "star", "genome": "/private/g.fa", "annotation": "a.gtf"}
    summary["versions"] |= {"STAR": "2.7.10b", "cutadapt": "5.0"}
    summary["inputs"] = [{"path": "/private/g.fa", "bytes": 5, "checksum": "sha256:ab"}]
    return replace(results, quality=pd.DataFrame(runs | shared))


@pytest.mark.slow
def test_write_report_has_every_section_for_stored_results(tmp_path):
    counts, sheet = simulate_study(("a", "b", "c"), names={100: "ACTB"})
    published = tmp_path / "published.csv"
    rows = (f"gene{row},{3 if row < 20 else -3},0.001\n" for row in range(40))
    published.write_text("gene,logFC,FDR\n" + "".join(rows))
    results = analyze_study(
        counts,
        sheet.assign(subject=list("wxyz") * 3),
        methods=["multide", "sseq-2013"],
        housekeeping=["ACTB"],
        gene_sets=[write_gene_set(tmp_path, "SIMULATED_UP", accession="M5890")],
        published_results=published,
    )
    add_read_quality(results).write(tmp_path)
    text, figures = write_and_parse(Results.read(tmp_path), tmp_path)
    assert (
        f"{results.summary['methods']['multide']['significant']} genes differentially expressed"
        in text
    )
    assert "SIMULATED_UP" in (tmp_path / "figures" / "enrichment-multide.svg").read_text()
    assert "Reproduced" in text
    assert "Genes detected" in text
    assert not re.search(f"/private|{tmp_path}", (tmp_path / "report.html").read_text())
    assert figures >= {
        *("reads", "read-fates", "depth", "size-factors", "pca", "pca-adjusted", "housekeeping"),
        *("sample-distances", "dispersion-multide", "p-values-contrasts", "shrinkage-sseq-2013"),
        *("pattern-multide", "volcano-multide", "ma-contrasts-2-c-vs-a", "top-genes", "overlap"),
        *("gene-sets-contrasts-2-c-vs-a", "reproduction-1"),
    }


@pytest.mark.slow
def test_write_report_lists_inflation_factor_and_outlier_count(tmp_path):
    results = analyze_study(*simulate_study(genes=100))
    results.summary["methods"]["sseq"]["comparisons"][-1]["shared_noise"] = 1.4
    assert {"shared_noise", "wild_counts"} < results.summary["methods"]["multide"].keys()
    results.summary["methods"]["multide"] |= {"shared_noise": 1.8, "wild_counts": 3}
    text, _ = write_and_parse(results, tmp_path)
    assert "divided by up to 1.8" in text
    assert "divided by up to 1.4" in text
    assert "In 3 genes one count is an outlier" in text


@pytest.mark.slow
def test_write_report_names_no_aligner_for_bam_input(tmp_path):
    results = add_read_quality(analyze_study(*simulate_study(genes=100), methods=["multide"]))
    from_bam = results.quality.loc[:, :"forward_share"].drop(columns=["adapter_share", "trimmed"])
    text, _ = write_and_parse(replace(results, quality=from_bam), tmp_path)
    assert "90% of reads aligned and 88% of those" in text
    assert "Reads were aligned" not in text


@pytest.mark.slow
def test_write_report_warns_without_replicates(tmp_path):
    text, _ = write_and_parse(analyze_study(*simulate_study(replicates=1)), tmp_path)
    assert "multiDE was not run" in text
    assert "One sample per condition" in text


@pytest.mark.slow
def test_write_report_without_significant_genes(tmp_path):
    gene_sets = [write_gene_set(tmp_path, "simulated")]
    results = analyze_study(*simulate_study(fold=1), fdr=0.001, gene_sets=gene_sets)
    text, figures = write_and_parse(results, tmp_path)
    assert "No gene is significant for treated vs control" in text
    assert "nothing to test" in text
    assert "overlap" not in figures


@pytest.mark.slow
def test_write_report_with_two_genes(tmp_path):
    counts, sheet = simulate_study()
    text, _ = write_and_parse(analyze_study(counts.iloc[100:102], sheet), tmp_path)
    assert "2 of 2 genes tested" in text


@pytest.mark.slow
def test_write_report_limits_plotted_comparisons(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_PLOTTED_COMPARISONS", 2)
    levels = [f"level {index}" for index in range(26)]
    text, figures = write_and_parse(
        analyze_study(*simulate_study(levels, 2, genes=150), methods=["sseq"]), tmp_path
    )
    assert "level 17 vs level 0" in text
    assert sum(name.startswith("volcano-sseq") for name in figures) == 2
    assert "volcano-sseq-25-level-25-vs-level-0" in figures


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize("level", ["traité", "TNF\N{GREEK SMALL LETTER ALPHA}"])
def test_pdf_title_names_the_comparison_as_text(level):
    view = ResultsView(analyze_study(*simulate_study(("control", level)), methods=["multide"]))
    with use_chart_style():
        volcano = next(plot_effects(view, view.primary))
    text = subprocess.check_output(["pdftotext", "-", "-"], input=volcano.pdf).decode()
    assert f"multiDE: {level} vs control" in text


@pytest.mark.parametrize(("fold", "sign"), [(8, "+"), (1 / 8, "-")])
def test_pattern_chart_points_the_way_of_most_significant_genes(fold, sign):
    counts, sheet = simulate_study(("a", "b", "c"), fold=fold)
    results = analyze_study(counts.drop(counts.index[20:60]), sheet, methods=["multide"])
    with use_chart_style():
        (chart,) = plot_overview(ResultsView(results))
    assert chart.targets.labels[2].startswith(f"c: {sign}")


@given(st.text(max_size=300))
def test_truncate_label_fits_max_width_and_is_printable(label):
    short = truncate_label(label, 100)
    assert estimate_text_width(short) <= 100
    assert short.isprintable()


def test_describe_methods_states_settings_and_lists_cited_references():
    options = {"normalization": "quantile", "dispersion": "deseq2", "fdr": 0.1}
    results = add_read_quality(
        analyze_study(*simulate_study(), methods=["multide"], max_count_above=20, **options)
    )
    methods = describe_methods(ResultsView(results))
    for phrase in (
        "STAR 2.7.10b",
        "Cutadapt 5.0",
        "reverse-stranded",
        "upper-quartile",
        "above 20",
    ):
        assert phrase in methods.text
    assert "at most 0.1 " in methods.text
    assert "sSeq" not in str(methods)
    cited = set(re.findall(r"(\w+)(?: et al\.| and \w+)? (\d{4})\)", methods.text))
    assert cited == {
        re.match(r"(\w+).*?\((\d{4})", entry).groups() for entry in list_references(methods)
    }
    assert ("Love", "2014") in cited


def test_describe_methods_repeats_no_sentence():
    sentences = re.split(
        r"\. (?=[A-Z])", describe_methods(ResultsView(analyze_study(*simulate_study()))).text
    )
    assert len(set(sentences)) == len(sentences)
    assert "Its other steps were those of multiDE" in sentences


def test_describe_methods_names_the_reference_and_normalization_that_ran():
    results = analyze_study(
        *simulate_study(), methods=["multide"], normalization="median-of-ratios"
    )
    results = add_read_quality(results)
    results.summary["settings"]["reference"] = "hg19"
    results.summary["normalization"] = "tmm"
    reference = {"genome": "/private/g.fa", "annotation": "a.gtf"}
    results.summary["reference"] = reference | {"assembly": "GRCh38.p14", "release": "110"}
    text = describe_methods(ResultsView(results)).text
    assert "aligned to g.fa (assembly GRCh38.p14)" in text
    assert "a.gtf (release 110)" in text
    assert "trimmed mean of M-values" in text
    assert not re.search("hg19|median of ratios", text)


@pytest.mark.slow
def test_new_method_needs_one_module_and_one_registration(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "trial", "support.trial_method")
    results = analyze_study(*simulate_study(), methods=["trial"])
    results.write(tmp_path)
    Results.read(tmp_path).write_report(tmp_path)
    assert results.summary["methods"]["trial"]["significant"] >= 40
    assert "Log t-test" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "figures" / "volcano-trial.svg").exists()
    assert "The probable error of a mean" in (tmp_path / "methods.txt").read_text()
    assert "Log t-test" in openpyxl.load_workbook(tmp_path / "results.xlsx").sheetnames


def test_write_workbook_stores_names_as_text(tmp_path):
    names = {0: "SEPT2", 1: "1-Mar", 2: "=1+1", 3: "007", 4: "2310009E13", 5: "http://a.b"}
    gene_sets = [write_gene_set(tmp_path, "simulated")]
    study = simulate_study(("=a", "b"), names=names)
    results = add_read_quality(analyze_study(*study, gene_sets=gene_sets, housekeeping=["SEPT2"]))
    workbook.write_workbook(results, tmp_path / "results.xlsx")
    book = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert book.sheetnames == [
        *("Contents", "multiDE", "sSeq", "Contrasts", "Switched", "Gene set tests", "Enrichment"),
        *("Housekeeping", "Samples", "Reads", "Normalized counts"),
    ]
    cells = [cell for cell in book["multiDE"]["A"] if cell.value in names.values()]
    assert [(cell.data_type, cell.number_format) for cell in cells] == [("s", "@")] * len(names)
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    assert book["Samples"]["A1"].value == "sample"
    header, *rows = book["multiDE"].values
    actual = pd.DataFrame(rows, columns=header).set_index("gene")["p_value"]
    expected = results.de["multide"].set_index("gene")["p_value"]
    assert actual.to_dict() == pytest.approx(expected.to_dict(), rel=1e-14, abs=0)


def test_write_workbook_marks_truncated_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CELLS", 900)
    workbook.write_workbook(
        analyze_study(*simulate_study(), methods=["sseq"]), tmp_path / "results.xlsx"
    )
    book = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert book["sSeq (top)"].max_row == 1 + 900 // book["sSeq (top)"].max_column
    assert book["Normalized counts (top)"].max_row == 91
    assert "de/sseq.tsv has them all" in book["Contents"]["C2"].value


@given(
    st.lists(
        st.tuples(
            st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1)
            | st.sampled_from(["_x0041_", " <a> & {} ", "</sheetData>"]),
            st.floats(),
            st.integers(-(2**53), 2**53),
        )
    )
)
def test_write_xlsx_round_trips_any_table(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.xlsx"
    write_xlsx({"Sheet": pd.DataFrame(rows, columns=["text", "real", "integer"])}, path)
    header, *actual = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert header == ["text", "real", "integer"]
    assert actual == [
        [text, real if np.isfinite(real) else "", integer] for text, real, integer in rows
    ]
