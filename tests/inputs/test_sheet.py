import unicodedata

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from reads2de.inputs.sheet import convert_sheet_frame, read_sheet, write_sheet
from support.inputs import format_rows, get_error_message, write_file, write_workbook

HEADER = ["sample", "condition", "RNA_date"]
BODY = [["1A2", "CR/PR", "NA"], ["007", "a + b", "None"], ["a-b", "NA", "1e3"], ["a.b", "é", "01"]]
ROWS = [HEADER, *BODY]
QUOTED = [[f'"{cell}"' for cell in row] for row in ROWS]

TABLE_TEXTS = {
    "tabs": format_rows(ROWS),
    "excel": "\ufeff" + format_rows([*ROWS, ["", "", ""]], ",", "\r\n"),
    "semicolons": "sep=;\n" + format_rows(ROWS, ";"),
    "old mac": format_rows(ROWS, end="\r"),
    "title": "Samples, March,\n,,\n" + format_rows(ROWS, ",", "\n\n"),
    "padded": format_rows(ROWS, " , ", "\xa0\n"),
    "capitals": format_rows([["Sample ID", "CONDITION", "RNA_date"], *BODY]),
    "comments": "# sample, condition and more\n" + format_rows(ROWS) + "#x\tgone\t1\n",
    "commented header": "#" + format_rows(ROWS),
    "write.table": format_rows([QUOTED[0][1:], *QUOTED[1:]], " "),
    "write.csv": format_rows([['""', *QUOTED[0][1:]], *QUOTED[1:]], ","),
    "row numbers": format_rows([HEADER, *([n, *row] for n, row in enumerate(BODY))]),
    "indented": format_rows([["", *row, ""] for row in ROWS], ","),
    "transposed": "Samples of March\n" + format_rows(zip(*ROWS, strict=True)),
    "joined": format_rows([HEADER, *BODY[:2], HEADER, *BODY[2:], ["Total"]]),
}


def list_cells(sheet):
    assert list(sheet.samples.reset_index()) == HEADER
    return sheet.samples.reset_index().to_numpy().tolist()


@pytest.mark.parametrize("name", ["sheet.txt", "sheet.csv.gz"])
@pytest.mark.parametrize("form", TABLE_TEXTS)
def test_read_sheet_preserves_labels_in_every_format(tmp_path, form, name):
    assert list_cells(read_sheet(write_file(tmp_path / name, TABLE_TEXTS[form]))) == BODY


def test_read_sheet_selects_sample_worksheet(tmp_path):
    path = write_workbook(tmp_path / "s.xlsx", notes=[["Read me"]], design=[["Title"], [], *ROWS])
    assert list_cells(read_sheet(path)) == BODY
    assert "both look like" in get_error_message(
        read_sheet, write_workbook(path, old=ROWS, new=ROWS)
    )


def test_read_sheet_formats_merged_and_numeric_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["sample", 1, 2, "#3"])
        sheet.write("B1", "condition")
        sheet.merge_range("B2:B3", "mock")
        sheet.write("B4", 0.5)
    conditions = read_sheet(tmp_path / "s.xlsx").samples["condition"]
    assert conditions.to_dict() == {"1": "mock", "2": "mock", "#3": "0.5"}


def test_read_sheet_parses_nf_core_sheet(tmp_path):
    text = (
        "sample,fastq_1,fastq_2,strandedness\n"
        "CONTROL_REP1,a_1.fq.gz,a_2.fq.gz,auto\n"
        "CONTROL_REP1,..\\b.fq.gz,,forward\n"
        "TREATED_REP1,/data/c.fq.gz,NA,Unstranded\n"
    )
    sheet = read_sheet(write_file(tmp_path / "s.csv", text), control="CONTROL")
    assert sheet.samples.to_dict("list") == {"condition": ["CONTROL", "TREATED"]}
    assert [(run.row, run.fastq, run.strandedness) for run in sheet.runs] == [
        (2, (tmp_path / "a_1.fq.gz", tmp_path / "a_2.fq.gz"), None),
        (3, (tmp_path / "../b.fq.gz",), "yes"),
        (4, (tmp_path / "/data/c.fq.gz",), "no"),
    ]


def test_read_sheet_infers_condition_column_from_control(tmp_path):
    path = write_file(tmp_path / "s.csv", "sample,line,drug\na,wt,none\nb,none,x\n")
    assert read_sheet(path, control="wt").samples["condition"].tolist() == ["wt", "none"]
    assert "each of 'line', 'drug'" in get_error_message(read_sheet, path, control="none")
    assert "no 'condition' column" in get_error_message(read_sheet, path)


def test_read_sheet_matches_control_across_unicode_forms(tmp_path):
    level = unicodedata.normalize("NFD", "contrôle\xa0sain")
    path = write_file(tmp_path / "s.csv", f"sample,condition\na,{level}\n")
    assert read_sheet(path, control="contrôle sain").samples.iat[0, 0] == "contrôle sain"


def test_read_sheet_converts_decimal_commas_except_in_labels(tmp_path):
    path = write_file(
        tmp_path / "s.csv", "sample;condition;rin;note\na;0,5;\u22127,25;x, y\nb;1,5;9;1,2\n"
    )
    assert read_sheet(path).samples.loc["a"].tolist() == ["0,5", "-7.25", "x, y"]


def test_read_sheet_sets_accession_only_without_files(tmp_path):
    text = "sample,condition,run,bam\na,x,srr12,\nb,x,../../x,\nc,x,SRR13,c.bam\n"
    runs = read_sheet(write_file(tmp_path / "s.csv", text)).runs
    assert [run.accession for run in runs] == ["SRR12", None, None]


def test_read_sheet_skips_validation_of_excluded_samples(tmp_path):
    path = write_file(tmp_path / "s.csv", "sample,condition\nwt_1,x\nwt_2,\n")
    assert list(read_sheet(path, ["wt_2"]).samples.index) == ["wt_1"]
    assert "Did you mean 'wt_2'?" in get_error_message(read_sheet, path, ["WT_2"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sample,condition\na,Ctrl\nb,ctrl\n", "'Ctrl', 'ctrl' differ only in case or spacing"),
        ("sample,condition\na,ctrl.\nb,ctrl\n", "'ctrl.', 'ctrl' differ only"),
        ("sample,condition,batch\na,x,day 1\nb,y,day1\n", "batch levels 'day 1', 'day1'"),
        ("sample,condition\na,x\na,y\n", "rows 2, 3: sample 'a' has more than one condition"),
        ("sample,condition\na,x\n\nb,\n", "row 4: sample 'b' has no condition"),
        ("sample,condition\n,x\n", "row 2: the sample has no name"),
        ("sample,condition\ngene,x\n", "Give the sample another name"),
        ("sample,condition,Condition\na,x,y\n", "more than one column 'condition'"),
        ("sample,condition\na,x\nb,low, slow\n", "row 3 has more cells"),
        ('sample,condition\na,"x\nb,y\n', "row 2: a quotation mark"),
        ("sample,condition\n#1,x\nb,y\n", "'#1' could be a name or a comment"),
        ("sample,condition,strandedness\na,x,both\n", "strandedness 'both' is unknown"),
        ("sample,condition,fastq_1,fastq_2\na,x,,r.fq\n", "fastq_2 is given without fastq_1"),
        ("a,x\nb,y\n", "no header with a 'sample' column"),
        ("sample,condition\n", "lists no samples"),
        ("\n", "is empty"),
        ("sample,condition\né,x\n".encode("cp1252"), "Save it as UTF-8"),
        ("sample,condition\na,x\n".encode("utf-16"), "Save it as UTF-8"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
    ],
)
def test_read_sheet_explains_invalid_sheet(tmp_path, text, expected):
    assert expected in get_error_message(read_sheet, write_file(tmp_path / "s.csv", text))


def test_read_sheet_warns_about_misspelled_header(tmp_path, caplog):
    read_sheet(write_file(tmp_path / "s.csv", "sample,condition,subjet\na,x,1\n"))
    assert "'subjet' is not read as 'subject'" in caplog.text


def test_convert_sheet_frame_takes_names_from_index():
    frame = pd.DataFrame({"Condition": ["x", "y"], "dose": [1.0, None]}, index=[7, 8])
    assert convert_sheet_frame(frame).samples.to_dict("index") == {
        "7": {"condition": "x", "dose": "1"},
        "8": {"condition": "y", "dose": ""},
    }


LABELS = st.text("ab1 ,;\"'=+-@#$(){}./\\é", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=4, unique_by=lambda row: row[0]))
def test_write_sheet_round_trips(tmp_path_factory, labels):
    rows = pd.DataFrame([(a, "x", b) for a, b in labels], columns=["sample", "condition", "=note"])
    path = tmp_path_factory.mktemp("sheet") / "s.tsv"
    write_sheet(rows, path, comment="sample\tcondition\nsecond line")
    assert read_sheet(path).rows.to_dict("list") == rows.to_dict("list")


def test_read_sheet_copies_the_named_condition_column(tmp_path):
    path = write_file(tmp_path / "s.csv", "sample,Cell Type,time\na,x,0\nb,y,1\n")
    assert read_sheet(path, condition="cell_type").samples["condition"].tolist() == ["x", "y"]
    assert list(read_sheet(path, condition=None).samples) == ["Cell Type", "time"]
    assert "Did you mean 'time'?" in get_error_message(read_sheet, path, condition="tim")


def test_read_sheet_names_samples_by_group_and_replicate(tmp_path):
    text = "group,replicate,fastq_1,fastq_2\nwt,1,a,NA\nwt,1,b,NA\nwt,2,c,\nko,1,d,\n"
    sheet = read_sheet(write_file(tmp_path / "s.csv", text), control="wt")
    assert sheet.samples["condition"].to_dict() == {"wt_R1": "wt", "wt_R2": "wt", "ko_R1": "ko"}
    assert [len(run.fastq) for run in sheet.runs] == [1, 1, 1, 1]


def test_read_sheet_does_not_transpose_for_a_sample_named_like_a_header(tmp_path):
    path = write_file(tmp_path / "s.csv", "sample,group\ncontrol,a\ntreatment,b\n")
    assert list(read_sheet(path, control="a").samples.index) == ["control", "treatment"]
