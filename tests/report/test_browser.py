"""The report in headless Chromium."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import reads2de
from reads2de.core.number_format import format_probability, format_signed
from reads2de.core.tsv import read_tsv
from reads2de.report import payload
from reads2de.report.page import write_report
from support.report import (
    CHROMIUM,
    LEVELS,
    MARKUP,
    analyze_study,
    launch_chromium,
    open_report,
    simulate_study,
    wait_until_rendered,
    write_gene_set,
)

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]

GENE_NAMES = {
    0: MARKUP,
    1: "id1|<b>&amp;\"'",
    2: "W" * 80,
    3: "id3|LACTB",
    4: "=1+1",
    100: "id100|ACTB",
    102: "ENSG00000141510.17|TP53",
    103: "ENSG00000164938|TP53INP1",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Three conditions with long, non-Latin and HTML-like labels."""
    counts, sheet = simulate_study(LEVELS, names=GENE_NAMES)
    counts.iloc[101] *= 2_000_000  # above 2**32
    counts.iloc[50] = [1] + [0] * 11
    counts = counts.rename(columns={"s0": MARKUP})
    sheet = sheet.assign(sample=counts.columns, subject=[MARKUP, "x", "y", "z"] * 3, age=range(12))
    gene_sets = [write_gene_set(tmp_path_factory.mktemp("sets"), MARKUP)]
    options = {"normalization": "median-of-ratios", "housekeeping": ["ACTB"]}
    return analyze_study(counts, sheet, gene_sets=gene_sets, **options)


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    write_report(results, directory)
    return directory / "report.html"


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="module")
def tab(context):
    return context.new_page()


@pytest.fixture
def page(tab, report):
    """The open report. A console message, dialog or network request fails the test."""
    events, urls = [], []
    listeners = dict.fromkeys(
        ("console", "pageerror", "dialog"), lambda event: events.append(event)
    )
    listeners["request"] = lambda request: urls.append(request.url)
    for name, listener in listeners.items():
        tab.on(name, listener)
    tab.set_viewport_size({"width": 1400, "height": 900})
    if tab.url.startswith(report.as_uri()):  # resetting the state is much faster than reloading
        tab.evaluate("location.hash = ''")
        wait_until_rendered(tab)
    else:
        open_report(tab, report)
    yield tab
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)
    assert events == []
    assert [url for url in urls if not url.startswith(("file:", "data:", "blob:"))] == []


SSEQ = f"sSeq: {MARKUP} vs {LEVELS[0]}"


def fill_fields(page, **values):
    for name, value in values.items():
        if name in ("comparison", "direction", "color", "cluster"):
            page.select_option(f"#{name}", label=value)
        else:
            page.fill(f"#{name}", value)
    wait_until_rendered(page)


def click(page, selector):
    page.click(selector)
    wait_until_rendered(page)


def read_column(page, number):
    return page.locator(f"#gene-table tbody tr > :nth-child({number})").all_inner_texts()


def get_title(page, figure):
    return page.locator(f"{figure} svg > title").text_content()


def download(page, selector):
    with page.expect_download() as event:
        page.click(selector)
    return event.value


def get_sseq_table(results):
    return results.de["sseq"][results.de["sseq"]["condition"] == MARKUP]


def test_summary_states_one_result_and_the_table_to_publish(page, results):
    count = (results.de["multide"]["fdr"] <= 0.05).sum()
    expect(page.locator("h1")).to_contain_text(f"{count} genes differentially expressed")
    expect(page.locator("#table-to-publish")).to_contain_text("de/multide.tsv")
    expect(page.locator("#summary")).to_contain_text("Cross-check: sSeq")
    assert not re.search(r"[a-z]\.[A-Z]", page.locator(".lead").inner_text())
    click(page, ".totals .primary td.number a")
    expect(page.locator("#row-range")).to_contain_text(f"of {count}")


def test_search_marks_partial_matches_and_a_list_has_none(page):
    fill_fields(page, search="actb")
    assert read_column(page, 1) == ["ACTB id100", "LACTB id3 partial match"]
    fill_fields(page, search="gene399, tp53 gene70")
    assert sorted(read_column(page, 1)) == ["TP53 ENSG00000141510.17", "gene399", "gene70"]


@pytest.mark.parametrize("query", ["ENSG00000141510", "ensg00000141510.3", "ENSG00000164938.9"])
def test_search_ignores_id_versions(page, query):
    fill_fields(page, search=query)
    (name,) = read_column(page, 1)
    assert query[:15].upper() in name


def test_search_explains_every_miss(page):
    fill_fields(page, search="gene5 gene50 ACTB nosuchgene", fdr="0.001")
    assert read_column(page, 1) == ["gene5"]
    unknown, untested, hidden = page.locator("#misses li").all_inner_texts()
    assert unknown.startswith("Not in the count table (1): nosuchgene")
    assert untested.startswith("Too few reads to be tested (1): gene50")
    assert hidden.startswith("Hidden by the filter (1): ACTB")
    click(page, "text=Clear the filter")
    assert read_column(page, 1) == ["gene5", "ACTB id100"]


def test_enter_shows_the_searched_gene(page):
    click(page, "#gene-table tbody tr:nth-child(3) a")
    for name in ("ACTB", "gene50"):
        page.fill("#search", name)
        page.press("#search", "Enter")
        wait_until_rendered(page)
        assert get_title(page, "#gene-plot").startswith(name)
    assert "too few reads" in get_title(page, "#gene-plot")


def test_table_sorts_and_pages(page, results):
    table = get_sseq_table(results)
    fill_fields(page, comparison=SSEQ)
    top = table.nsmallest(15, "p_value")
    assert read_column(page, 4) == list(map(format_probability, top["p_value"]))
    assert read_column(page, 5) == list(map(format_probability, top["fdr"]))
    for ascending in (False, True):
        click(page, "[data-sort=log2fc]")
        expected = list(map(format_signed, table["log2fc"].sort_values(ascending=ascending)))
        assert read_column(page, 3) == expected[:15]
    click(page, "#next")
    assert read_column(page, 3) == expected[15:30]


def test_exported_rows_equal_the_same_filter_on_the_table(page, results):
    """Each threshold is one gene's value, rounded, so that it is close to the boundary."""
    table = get_sseq_table(results).sort_values("p_value")
    for seed, direction in enumerate(["both", "up", "down"] * 2):
        genes = table.sample(3, random_state=seed)
        fdr = f"{genes['fdr'].max():.3g}"
        log2fc, mean = f"{genes['log2fc'].abs().min():.3f}", f"{genes['mean'].min():.1f}"
        fill_fields(page, comparison=SSEQ, fdr=fdr, log2fc=log2fc, mean=mean, direction=direction)
        expected = table.query(f"fdr <= {fdr} and abs(log2fc) >= {log2fc} and mean >= {mean}")
        if direction != "both":
            expected = expected[(expected["log2fc"] >= 0) == (direction == "up")]
        actual = read_tsv(download(page, "[data-export=file]").path(), text={"gene", "symbol"})
        assert len(expected) > 0
        assert actual["gene"].tolist() == expected["gene"].tolist()
        assert actual["log2fc"].tolist() == expected["log2fc"].round(3).tolist()
        assert actual["fdr"].tolist() == [float(f"{value:.3g}") for value in expected["fdr"]]


def test_copy_buttons_copy_every_matching_row_as_text(page):
    fill_fields(page, search="ACTB =1+1")
    copied = {}
    for name in ("ids", "names", "table"):
        page.evaluate("document.getElementById('export-status').textContent = ''")
        page.click(f"[data-export={name}]")
        expect(page.locator("#export-status")).to_have_text("Copied 2 genes.")
        copied[name] = page.evaluate("navigator.clipboard.readText()")
    assert copied["ids"] == "'=1+1\nid100|ACTB"
    assert copied["names"] == "'=1+1\nACTB"
    table = pd.read_csv(io.StringIO(copied["table"]), sep="\t")
    assert {"mean", "fdr", f"log2fc_{MARKUP}"} < set(table.columns)


def test_comparison_drives_every_plot_and_is_kept_in_the_url(page, report):
    def list_titles():
        figures = ("#volcano", "#ma", "#heat-map", "#gene-plot", "#p-values")
        texts = [page.inner_text(selector) for selector in ("#selection", "#enrichment")]
        return [*(get_title(page, figure) for figure in figures), *texts]

    fill_fields(page, comparison=SSEQ)
    fill_fields(page, fdr="0.01")
    assert all(SSEQ in title for title in list_titles())
    expect(page.locator("[data-method=multide] figure")).to_be_hidden()
    shared_fragment = "#" + page.url.partition("#")[2]
    page.go_back()
    expect(page.locator("#fdr")).to_have_value("")
    page.go_back()
    expect(page.locator("#selection")).to_contain_text("multiDE")
    wait_until_rendered(page)
    assert not any(SSEQ in title for title in list_titles())
    open_report(page, report, shared_fragment)
    expect(page.locator("#selection")).to_have_text(f"{SSEQ}; FDR ≤ 0.01")


def test_invalid_url_state_falls_back_to_defaults(page, report):
    fragment = "#comparison=x&sort=constructor&page=-3&fdr=&gene=%3Cb%3E&color=x&direction=x"
    open_report(page, report, fragment)
    expect(page.locator("#comparison")).to_have_value("multide")
    assert len(read_column(page, 1)) == 15


def test_gene_panel_has_exact_counts_full_labels_and_every_fold_change(page, results):
    fill_fields(page, search="gene101")
    raw_counts = []
    for _ in results.counts.columns:
        page.press("#gene-plot .plot", "ArrowRight")
        raw_counts.append(int(page.inner_text("#tooltip").split()[-2].replace(",", "")))
    assert raw_counts == results.counts.loc["gene101"].tolist()
    assert page.locator("#gene-plot polyline").count() == 4
    assert LEVELS[1] in "".join(page.locator("#gene-plot text").all_text_contents())
    row = results.de["multide"].set_index("gene").loc["gene101"]
    expected = [format_signed(row[f"log2fc_{level}"]) for level in LEVELS[1:]]
    expect(page.locator("#gene-results .effect .number")).to_have_text(expected)


def test_volcano_point_opens_its_gene_and_back_returns(page):
    first_title = get_title(page, "#gene-plot")
    page.locator("#volcano").scroll_into_view_if_needed()
    for _ in range(3):
        page.press("#volcano .plot", "ArrowRight")
    tooltip, box = page.inner_text("#tooltip"), page.locator("#target-marker").bounding_box()
    assert read_column(page, 1)[2].startswith(tooltip.partition(": ")[0])
    page.keyboard.press("Escape")
    page.mouse.click(box["x"] + 6, box["y"] + 6)
    wait_until_rendered(page)
    assert get_title(page, "#gene-plot").startswith(tooltip.partition(": ")[0])
    page.go_back()
    expect(page.locator("#gene-plot svg > title")).to_have_text(first_title)


def test_tab_continues_from_the_gene_panel_after_a_gene_link(page):
    page.locator("#summary .chip").nth(1).press("Enter")
    expect(page.locator("#gene-panel")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#gene-plot .plot")).to_be_focused()


def test_every_plot_identifies_its_points_by_keyboard_and_pointer(page):
    plots = page.locator(".plot:visible").all()
    assert len(plots) > 12
    for plot in plots:
        # Scrolling a plot away from the pointer fires a late mouseleave, which hides the tooltip.
        page.mouse.move(0, 0)
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        plot.press("End")
        expected, box = page.inner_text("#tooltip"), page.locator("#target-marker").bounding_box()
        page.keyboard.press("Escape")
        page.mouse.move(box["x"] + 6, box["y"] + 6)
        assert expected, plot.get_attribute("aria-label")
        expect(page.locator("#target-marker")).to_be_visible()
        moved = page.locator("#target-marker").bounding_box()
        assert np.hypot(moved["x"] - box["x"], moved["y"] - box["y"]) < 2


def test_pca_is_coloured_by_any_column(page):
    for column, value in (("subject", "z"), ("age", "11")):
        fill_fields(page, color=column)
        page.press("#pca .plot", "End")
        expect(page.locator("#tooltip")).to_have_text(f"s11 ({MARKUP}), {column}: {value}")
        colors = page.locator("#pca path").evaluate_all(
            "all => all.map(p => p.getAttribute('fill'))"
        )
        assert len(set(colors)) == {"subject": 4, "age": 12}[column]


def test_saved_plots_have_the_chosen_labels_and_name_their_comparison(page, report):
    fill_fields(page, comparison=SSEQ, labels="ACTB nosuchgene", search="gene7")
    click(page, "#label-gene")
    expect(page.locator("#label-status")).to_contain_text("nosuchgene")
    assert page.locator("#volcano .point-label").all_text_contents() == ["ACTB", "gene7"]
    for figure in ("#volcano", "#gene-plot", "#heat-map"):
        svg = ElementTree.parse(download(page, f"{figure} [data-save=svg]").path())
        assert SSEQ in "".join(text.text for text in svg.iterfind(".//{*}text"))
    saved = download(page, "[data-file-stem=depth] [data-save=svg]")
    assert saved.path().read_bytes() == (report.parent / "figures" / "depth.svg").read_bytes()
    image = Image.open(download(page, "#volcano [data-save=png]").path())
    assert image.width == 1760
    assert len(image.getcolors(1 << 24)) > 10


def test_print_shows_the_filter(page):
    fill_fields(page, fdr="0.01", direction="up")
    page.emulate_media(media="print")
    text = page.inner_text("#genes")
    page.emulate_media(media="screen")
    assert "FDR ≤ 0.01, up only" in text


def test_markup_in_labels_is_shown_as_text(page):
    fill_fields(page, search=MARKUP)
    for selector in ("#summary", "#gene-table", "#gene-panel", "#enrichment", "#quality"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert page.locator("img:not([src^='data:image/svg'])").count() == 0
    assert page.locator("script").count() == 2


def test_page_has_no_horizontal_overflow(page):
    script = """nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1)
        .map(node => node.innerText.slice(0, 40))"""
    for width in (390, 800, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("html, nav, .card, .scroll, figure").evaluate_all(script) == [], width


def test_no_text_of_a_plot_is_clipped_or_overlaps(page, report):
    script = """svgs => svgs.flatMap(svg => {
        const frame = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")];
        const boxes = texts.map(text => text.getBoundingClientRect());
        const overlap = (a, b) => a !== b && a.left < b.right - 1 && b.left < a.right - 1
            && a.top < b.bottom - 3 && b.top < a.bottom - 3;
        return texts.filter((_, index) => {
            const box = boxes[index];
            return box.left < frame.left - 1 || box.top < frame.top - 1
                || box.right > frame.right + 1 || box.bottom > frame.bottom + 1
                || boxes.some(other => overlap(box, other));
        }).map(text => `${svg.parentNode.id}: ${text.textContent}`);
    })"""
    assert page.locator("svg").evaluate_all(script) == []
    figures = sorted((report.parent / "figures").glob("*.svg"))
    page.goto("about:blank")
    page.set_content("".join(f'<p id="{path.stem}">{path.read_text()}</p>' for path in figures))
    assert page.locator("svg").count() == len(figures)
    assert page.locator("svg").evaluate_all(script) == []


def test_formula_study_leads_with_its_interaction(page, tmp_path):
    counts, sheet = simulate_study([f"{a}_{b}" for a in "xy" for b in "pqr"], replicates=2)
    sheet[["strain", "stage"]] = sheet.pop("condition").str.split("_", expand=True)
    results = reads2de.analyze(counts, sheet, formula="~ strain * stage", methods=["multide"])
    write_report(results, tmp_path)
    open_report(page, tmp_path / "report.html")
    count = results.summary["contrasts"]["strain:stage"]["significant"]
    expect(page.locator("h1")).to_have_text(f"{count} genes differentially expressed strain:stage")
    expect(page.locator("#table-to-publish")).to_contain_text("de/contrasts.tsv")
    expect(page.locator("#volcano")).to_be_hidden()
    expect(page.locator("#log2fc")).to_be_disabled()
    click(page, "#clusters figure:first-child a")
    exported = read_tsv(download(page, "[data-export=file]").path(), text={"gene", "symbol"})
    assert set(exported["gene"]) == set(results.clusters.query("cluster == 1")["gene"])
    fill_fields(page, comparison="strain y vs x in stage r")
    expect(page.locator("#ma")).to_contain_text("Shrunken log2 fold change")


def test_study_without_symbols_and_beyond_the_size_limit(page, tmp_path, monkeypatch):
    for name, value in (
        ("MAX_PAYLOAD_BYTES", 0),
        ("MIN_COUNT_BYTES", 1),
        ("_COUNTS_PER_BLOCK", 400),
    ):
        monkeypatch.setattr(payload, name, value)
    write_report(analyze_study(*simulate_study(), methods=["sseq"]), tmp_path)
    open_report(page, tmp_path / "report.html")
    expect(page.locator("#gene-plot")).to_be_visible()
    fill_fields(page, search="TP53")
    expect(page.locator("#misses")).to_contain_text("This study has no gene symbols")
    fill_fields(page, search="")
    click(page, "[data-sort=p_value]")
    expect(page.locator("#gene-status")).to_contain_text("normalized_counts.tsv")
