import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

from reads2de.inputs import count_body
from reads2de.inputs import table as table_module
from reads2de.inputs.counts import (
    convert_count_frame,
    list_count_columns,
    read_counts,
)
from support.inputs import format_rows, get_error_message, make_sheet, write_file, write_workbook

NAMES = ["007", "a-b", "NA"]
HEADER = ["gene", *NAMES]
BODY = [["NA", 1200, 3, 0], ["g2", 0, 1234567, 7], ["SEPT2", 55, 1, 999]]
EXPECTED = {gene: counts for gene, *counts in BODY}
ROWS = [HEADER, *BODY]


def group_thousands(delimiter, form="{:,}"):
    body = [[gene, *(form.format(n).replace(",", delimiter) for n in row)] for gene, *row in BODY]
    return [HEADER, *body]


TABLE_TEXTS = {
    "tabs": format_rows(ROWS),
    "excel": "\ufeff"
    + format_rows([["Counts, 2024", "", ""], [], *ROWS, ["", "", ""]], ";", "\r\n"),
    "write.table": format_rows(
        [[f'"{name}"' for name in NAMES], *([f'"{gene}"', *row] for gene, *row in BODY)], " "
    ),
    "short header": format_rows([NAMES, *BODY]),
    "write.csv": format_rows([['""', *NAMES], *BODY], ","),
    "row numbers": format_rows([["", *HEADER], *([n, *row] for n, row in enumerate(BODY, 1))], ","),
    "read.table names": format_rows([["X", "X007", "a.b", "NA"], *BODY]),
    "genes last": format_rows([[*row[1:], row[0]] for row in ROWS]),
    "two header rows": format_rows([["group", "x", "x", "y"], *ROWS]),
    "gct": "#1.2\n3\t3\n"
    + format_rows([["Name", "Description", *NAMES], *([g, "na", *row] for g, *row in BODY)]),
    "commented header": "# made by hand\n#" + format_rows(ROWS),
    "trailing separator": format_rows([HEADER, *([*row, ""] for row in BODY)], ","),
    "summary rows": format_rows(
        [*ROWS, ["__no_feature", 9, 9, 9], ["Total", 1, 1, 1], ["Exported on Monday"]]
    ),
    "featureCounts": '# Program:featureCounts v2.0.3; Command:"featureCounts" "-a"\n'
    + format_rows(
        [
            [
                "Geneid",
                "Chr",
                "Start",
                "Length",
                "x/007.bam",
                "a-b/Aligned.out.bam",
                "NA.sorted.bam",
            ],
            *([gene, "1;1", "5;9", 100, *row] for gene, *row in BODY),
        ]
    ),
    "counts beside FPKM": format_rows(
        [
            ["id", *(f"{name}_{unit}" for unit in ("FPKM", "count") for name in NAMES)],
            *([gene, 0.1, 0.2, 0.3, *row] for gene, *row in BODY),
        ]
    ),
    "transposed": format_rows(zip(*ROWS, strict=True), ","),
    "transposed with metadata": format_rows(
        zip(["condition", *"xxy"], ["sample", *NAMES], ["batch", 1, 2, 1], *BODY, strict=True)
    ),
    "HOMER": format_rows(
        [
            ["Transcript/RepeatID (cmd=analyzeRepeats.pl rna)", "Copies", "Annotation/Divergence"]
            + [f"tags/{name}/ reads (1255.0 total)" for name in NAMES],
            *([gene, 1, "A|b|-", *(f"{n}.000" for n in row)] for gene, *row in BODY),
        ]
    ),
    "CLC": format_rows(
        [
            ['"Name"', '"GO"']
            + [f'"{name} (GE) - {unit}"' for unit in ("RPKM", "Total counts") for name in NAMES],
            *([f'"{gene}"', '"1"-phosphatase, other"', 0.1, 0.2, 0.3, *row] for gene, *row in BODY),
        ],
        ",",
    ),
    "huge cell": format_rows([[*HEADER, "GO"], *([*r, f'"{"x," * 70_000}"'] for r in BODY)], ","),
    "thousands commas": format_rows(group_thousands(",", '"{:,}"'), ","),
    "thousands points": format_rows(group_thousands("."), ";"),
    "thousands spaces": format_rows(group_thousands("\u202f"), ";"),
    "decimal commas": format_rows(group_thousands("", "{:.2f}"), ";").replace(".", ","),
    "exponents": format_rows(group_thousands("", "{:.6e}")),
}


def convert_to_dict(table):
    return {gene: row.tolist() for gene, row in table.counts.iterrows()}


@pytest.fixture
def read(tmp_path):
    def read(text, sheet=None, name="counts.txt"):
        return read_counts(write_file(tmp_path / name, text), sheet or make_sheet(*NAMES))

    return read


@pytest.mark.parametrize("name", ["counts.xls", "counts.tsv.gz"])
@pytest.mark.parametrize("form", TABLE_TEXTS)
def test_read_counts_gives_same_matrix_for_every_format(read, form, name):
    table = read(TABLE_TEXTS[form], name=name)
    assert convert_to_dict(table) == EXPECTED
    assert list(table.counts) == NAMES
    assert set(table.counts.dtypes) == {np.dtype("int64")}


@pytest.mark.parametrize("size", [1, 20])
def test_read_counts_is_independent_of_block_size(read, monkeypatch, size):
    monkeypatch.setattr(table_module, "_FIRST_BLOCK_CHARACTERS", size)
    monkeypatch.setattr(table_module, "_BLOCK_CHARACTERS", size)
    monkeypatch.setattr(count_body, "_BLOCK_CELLS", size)
    for text in TABLE_TEXTS.values():
        assert convert_to_dict(read(text)) == EXPECTED
    text = 'gene,note,a\ng1,"two\n\nlines",1\n\ng2,,x\n'
    assert "row 6, column 'a'" in get_error_message(read, text, make_sheet("a"))


def test_read_counts_selects_raw_count_worksheet(tmp_path):
    path = write_workbook(
        tmp_path / "c.xlsx", notes=[["Read me"]], TPM=[HEADER, BODY[0]], reads=ROWS
    )
    assert convert_to_dict(read_counts(path, make_sheet(*NAMES))) == EXPECTED
    assert "both hold" in get_error_message(
        read_counts, write_workbook(path, a=ROWS, b=ROWS), make_sheet(*NAMES)
    )


def test_frames_and_r_files_give_same_matrix(tmp_path):
    frame = pd.DataFrame(BODY, columns=HEADER)
    indexed = frame.set_index("gene")
    for form in (frame, indexed, indexed.rename_axis(None), indexed.T):
        assert convert_to_dict(convert_count_frame(form, make_sheet(*NAMES))) == EXPECTED
    rdata.write_rds(tmp_path / "c.rds", frame.astype({"gene": object}))
    assert convert_to_dict(read_counts(tmp_path / "c.rds", make_sheet(*NAMES))) == EXPECTED
    frame.loc[1, "a-b"] = None
    assert "gene 'g2', column 'a-b'" in get_error_message(
        convert_count_frame, frame, make_sheet(*NAMES)
    )


@given(st.permutations(range(3)), st.permutations(range(3)))
def test_read_counts_joins_samples_in_any_order(tmp_path_factory, columns, samples):
    text = format_rows([[row[0], *(row[1 + index] for index in columns)] for row in ROWS])
    path = write_file(tmp_path_factory.mktemp("order") / "c.tsv", text)
    table = read_counts(path, make_sheet(*(NAMES[index] for index in samples)))
    assert convert_to_dict(table) == {
        gene: [row[n] for n in samples] for gene, row in EXPECTED.items()
    }


def test_read_counts_accepts_numeric_sample_names(read):
    table = read("tag\t2\t1\ng1\t1\t2\ng2\t5\t6\n", make_sheet("1", "2"))
    assert convert_to_dict(table) == {"g1": [2, 1], "g2": [6, 5]}


def test_read_counts_lists_all_unmatched_names(read, caplog):
    missing = [f"s{number}" for number in range(30)]
    message = get_error_message(read, TABLE_TEXTS["tabs"], make_sheet("007", *missing))
    assert all(repr(name) in message for name in [*missing, "a-b", "NA"])
    read(TABLE_TEXTS["tabs"], make_sheet("007"))
    assert "not in the sheet, and left out: 'a-b', 'NA'" in caplog.text


@pytest.mark.parametrize(
    ("columns", "samples", "expected"),
    [
        (["wt", "ko_2"], ["wt", "ko"], "no column for 'ko'"),
        (["CD4-", "x"], ["CD4+", "x"], "no column for 'CD4+'"),
        (["s10_L1", "s2_L1"], ["s1", "s2"], "no column for 's1'"),
        (["a_L1", "a_L2"], ["a"], "'a' matches more than one column"),
        (["a", "a"], ["a"], "'a' matches more than one column"),
        (["CD4.", "CD4..1"], ["CD4+", "CD4-"], "matches each of 'CD4+', 'CD4-'"),
        (["a_TPM", "b_TPM"], ["a", "b"], "does not hold raw counts"),
    ],
)
def test_read_counts_rejects_ambiguous_match(read, columns, samples, expected):
    text = format_rows([["gene", *columns], ["g", 1, 2]])
    assert expected in get_error_message(read, text, make_sheet(*samples))


def test_read_counts_reserves_column_of_excluded_sample(read):
    sheet = make_sheet("ko", "ko_2", exclude=["ko_2"])
    assert convert_to_dict(read("gene\tko_2_L1\tko_L1\ng\t1\t2\n", sheet)) == {"g": [2]}


def test_read_counts_sums_each_column_once(read):
    sheet = make_sheet("x", "x", "x", "NA", counts_column=["007", "a-b", "007", ""])
    assert convert_to_dict(read(TABLE_TEXTS["tabs"], sheet))["NA"] == [1203, 0]


def test_read_counts_never_joins_by_position(read):
    assert "has no header" in get_error_message(read, format_rows(BODY))
    assert convert_to_dict(read(format_rows(BODY), make_sheet("x", counts_column=["column 4"])))[
        "g2"
    ] == [7]


def test_read_counts_numbers_repeated_gene_ids(read, caplog):
    table = read("gene\ta\n1-Mar\t1\n1-Mar\t2\n1-Mar (2)\t3\n", make_sheet("a"))
    assert convert_to_dict(table) == {"1-Mar": [1], "1-Mar (3)": [2], "1-Mar (2)": [3]}
    assert "more than one row: '1-Mar'" in caplog.text


@pytest.mark.parametrize(
    ("text", "gene", "symbol"),
    [
        ("gene\ta\nE1|ACTB\t1\n", "E1|ACTB", "ACTB"),
        ("gene_name\tgene_id\ta\nACTB\tE1\t1\n", "E1", "ACTB"),
        ("EnsID\tgene_name\ta\nE1\tACTB\t1\n", "E1", "ACTB"),
        ("\tSYMBOL\ta\n60\tACTB\t1\n", "60", "ACTB"),
        ("gene\ta\n'=1+1\t1\n", "=1+1", ""),
        ("gene\ta\n#N/A\t1\n", "#N/A", ""),
    ],
)
def test_read_counts_finds_ids_and_symbols(read, text, gene, symbol):
    assert read(text, make_sheet("a")).symbols.to_dict() == {gene: symbol}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gene\ta\tb\ng1\t1\t2\ng2\tNA\t2\n", "row 3, column 'a': 'NA' is not a count"),
        ("gene\ta\tb\ng1\t1\t2\ng2\t3", "row 3, column 'b': an empty cell"),
        ("gene\ta\tb\ng1\t1\t2\ng2\t1\t2\t3\ng3\t1\t2\n", "row 3 has more cells"),
        ("gene\ta\tb\ng1\t1\t2\n\t3\t4\n", "row 3: the gene has no name"),
        ("gene\ta\tb\ng1\t1.200\t2\n", "could separate thousands or decimals"),
        ("gene\ta\tb\ng1\t1,200\t2000\n", "could separate thousands or decimals"),
        ("gene\ta\tb\ng1\t-2\t2\n", "gene 'g1' has -2 in sample 'a'"),
        ("gene\ta\tb\ng1\t0\t2\n", "no reads at all for 'a'"),
        ("gene\ta\tb\n" + "g1\t1\t2\n" * 5, "one row for each gene"),
        ("sample\tg1\tg2\na\t1\t2\nb\t3\tx\n", "(transposed), row 3, column 'b'"),
        ("##annotation=G026\n##date.generated=2020\ngene_id\ta\tb\ng\t1\t2\n", "base coverage"),
        ("a\tb\n1\t2\n", "no column of gene names"),
        ("gene\ta\tb\n", "holds no genes"),
        ("Status\ta\tb\nAssigned\t9\t9\nUnassigned_NoFeatures\t1\t1\n", "featureCounts' summary"),
        ("<html>\n<body>\n", "not a table of counts"),
    ],
)
def test_read_counts_explains_invalid_table(read, text, expected):
    assert expected in get_error_message(read, text, make_sheet("a", "b"))


def test_read_counts_rejects_truncated_gzip(tmp_path):
    path = write_file(tmp_path / "c.tsv.gz", TABLE_TEXTS["tabs"])
    path.write_bytes(path.read_bytes()[:-6])
    assert "truncated" in get_error_message(read_counts, path, make_sheet(*NAMES))


def test_list_count_columns_omits_annotation(tmp_path):
    path = write_file(tmp_path / "c.tsv", TABLE_TEXTS["featureCounts"])
    assert list_count_columns(path) == ["x/007.bam", "a-b/Aligned.out.bam", "NA.sorted.bam"]


def test_read_counts_keeps_gene_attributes(read):
    attributes = read(TABLE_TEXTS["featureCounts"]).gene_attributes
    assert attributes.loc["g2"].to_dict() == {"length": 100.0, "contig": "1"}
    assert list(read(TABLE_TEXTS["tabs"]).gene_attributes) == []


def test_read_counts_does_not_take_row_numbers_for_samples(read):
    text = format_rows([["", "gene", "s1", "s2"], *([n, f"g{n}", n, 5] for n in range(1, 9))])
    assert "no column for" in get_error_message(read, text, make_sheet("7", "8"))


def test_read_counts_transposes_table_with_numeric_ids_and_trailing_label(read):
    rows = [["Sample", *range(1, 61), "class"], ["2", *range(60), "x"], ["1", *range(9, 69), "y"]]
    counts = convert_to_dict(read(format_rows(rows), make_sheet("1", "2")))
    assert counts == {str(n + 1): [n + 9, n] for n in range(60)}


def test_list_count_columns_lists_samples_of_transposed_table(tmp_path):
    rows = [["", *(f"g{n}" for n in range(2500))], ["a", *range(2500)], ["b", *range(2500)]]
    assert list_count_columns(write_file(tmp_path / "c.tsv", format_rows(rows))) == ["a", "b"]


@pytest.mark.parametrize("header", ["wt1\twt2", "WT_rep1\tWT_rep2", "wt_1.bam\twt_2.bam"])
def test_read_counts_matches_replicate_spellings(read, header):
    table = read(f"gene\t{header}\ng\t1\t2\n", make_sheet("wt_R2", "wt_R1"))
    assert convert_to_dict(table) == {"g": [2, 1]}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with Bioconductor")
def test_read_counts_reads_bioconductor_objects(tmp_path):
    write_file(tmp_path / "c.tsv", format_rows(ROWS))
    script = """
        suppressMessages(library(SummarizedExperiment))
        x <- read.delim("c.tsv", row.names = 1, check.names = FALSE, na.strings = "")
        m <- as.matrix(x)
        names <- DataFrame(gene_name = c("A", "B", "C"))
        saveRDS(SummarizedExperiment(list(abundance = x / 3, counts = x), rowData = names), "1.rds")
        saveRDS(SummarizedExperiment(m), "2.rds")
        saveRDS(edgeR::DGEList(m), "3.rds")
        ranged <- as(SummarizedExperiment(list(counts = m)), "RangedSummarizedExperiment")
        save(ranged, file = "4.RData")
    """
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True, capture_output=True)
    names = ("1.rds", "2.rds", "3.rds", "4.RData")
    tables = [read_counts(tmp_path / name, make_sheet(*NAMES)) for name in names]
    assert [convert_to_dict(table) for table in tables] == [EXPECTED] * 4
    assert tables[0].symbols.tolist() == ["A", "B", "C"]
