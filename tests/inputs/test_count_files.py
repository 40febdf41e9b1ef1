import io
import tarfile

import pytest

from reads2de.inputs.counts import list_count_columns, read_counts
from support.inputs import format_rows, get_error_message, make_sheet, write_file

HTSEQ = "g1\t{}\ng2\t40\n__no_feature\t900\n__ambiguous\t5\n"
FILE_TEXTS = {
    "{}.htseq.txt": HTSEQ,
    "{}.tsv": "g1\tACTB\t{}\ng2\tB2M\t40\n__no_feature\t\t900\n",
    "GSM12_{}_L001.counts.txt.gz": "g1\t{}\ng2\t40\nno_feature\t900\n",
    "{}.genes.results": "gene_id\tlength\texpected_count\tTPM\n"
    "g1\t9.5\t{}.25\t1.5\ng2\t8\t40.00\t2\n",
    "{}/quant.genes.sf": "Name\tLength\tTPM\tNumReads\ng1\t9\t1.5\t{}\ng2\t8\t2\t40\n",
    "{}.txt": "# Program:featureCounts\nGeneid\tChr\tStart\tLength\tx.bam\n"
    "g1\t1\t5\t9\t{}\ng2\t1\t7\t8\t40\n",
}


def format_star_file(forward, reverse):
    rows = [[name, 500, 500, 500] for name in ("N_unmapped", "N_multimapping", "N_ambiguous")]
    rows.insert(2, ["N_noFeature", 500, 600 - forward, 600 - reverse])
    return format_rows([*rows, ["g1", 100, forward, reverse]])


@pytest.mark.parametrize("name", FILE_TEXTS)
def test_read_counts_joins_directory_files_by_name(tmp_path, name):
    for sample, count in (("wt_1", 1), ("wt_10", 10), ("other", 99)):
        write_file(tmp_path / name.format(sample), FILE_TEXTS[name].format(count))
    write_file(tmp_path / "wt_1.txt.summary", "Status\tx\nAssigned\t5\n")
    counts = read_counts(tmp_path, make_sheet("wt_10", "wt_1")).counts
    assert counts.to_dict() == {"wt_10": {"g1": 10, "g2": 40}, "wt_1": {"g1": 1, "g2": 40}}


def test_read_counts_ignores_tar_member_paths(tmp_path):
    path = tmp_path / "inner" / "GSE1_RAW.tar.gz"
    path.parent.mkdir()
    names = ["../GSM1_a.txt", "GSM2_b.txt"]
    with tarfile.open(path, "w:gz") as archive:
        for count, name in enumerate(names):
            member = tarfile.TarInfo(name)
            member.size = len(HTSEQ.format(count))
            archive.addfile(member, io.BytesIO(HTSEQ.format(count).encode()))
    assert list_count_columns(path) == names
    assert read_counts(path, make_sheet("GSM2", "a")).counts.loc["g1"].tolist() == [1, 0]
    assert list(tmp_path.rglob("*")) == [path.parent, path]


def test_read_counts_sums_listed_files_by_sample_and_gene(tmp_path):
    files = [
        write_file(tmp_path / "x", "g1\t1\ng2\t20\n"),
        write_file(tmp_path / "y", "g2\t300\ng1\t4000\n"),
    ]
    counts = read_counts(None, make_sheet("a", "a", counts=files)).counts
    assert counts["a"].to_dict() == {"g1": 4001, "g2": 320}
    assert "also in row 1" in get_error_message(
        read_counts, None, make_sheet("a", "b", counts=files[:1] * 2)
    )


@pytest.mark.parametrize(
    ("forward", "reverse", "stated", "expected"),
    [
        (52, 49, "", 100),
        (97, 4, "", 97),
        (4, 95, "auto", 95),
        (4, 95, "no", 100),
        (52, 49, "yes", 52),
    ],
)
def test_read_counts_selects_star_column_by_strandedness(
    tmp_path, forward, reverse, stated, expected
):
    write_file(tmp_path / "aReadsPerGene.out.tab", format_star_file(forward, reverse))
    counts = read_counts(tmp_path, make_sheet("a", strandedness=[stated])).counts
    assert counts["a"].to_dict() == {"g1": expected}


def test_read_counts_rejects_opposite_strand(tmp_path):
    write_file(tmp_path / "a.ReadsPerGene.out.tab", format_star_file(4, 95))
    message = get_error_message(read_counts, tmp_path, make_sheet("a", strandedness=["forward"]))
    assert "look reverse" in message


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("g1\t1\n", "list different genes: 'g2'"),
        ("gene\tFPKM\ng1\t1.5\ng2\t2.5\n", "does not hold raw counts"),
        ("gene\tx\ty\ng1\t1\t2\ng2\t1\t2\n", "unclear which"),
    ],
)
def test_read_counts_names_invalid_file(tmp_path, second, expected):
    write_file(tmp_path / "a.txt", HTSEQ.format(1))
    write_file(tmp_path / "b.txt", second)
    message = get_error_message(read_counts, tmp_path, make_sheet("a", "b"))
    assert expected in message
    assert "b.txt" in message
