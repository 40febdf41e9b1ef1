import gzip
import tarfile
import tracemalloc
import zipfile

import pytest
import xlsxwriter

from reads2de.config.io import load_config
from reads2de.inputs.counts import read_counts
from reads2de.inputs.gene_tables import read_gene_table, read_tx2gene
from reads2de.inputs.published import read_published_results
from reads2de.inputs.sheet import read_sheet
from support.inputs import get_error_message, make_sheet, write_file, write_workbook

pytestmark = pytest.mark.slow

SHEET = make_sheet("a", "b")


def write_oversized_gzip(path, start, unit, megabytes):
    block = gzip.compress(unit * (10**6 // len(unit)), 1)
    path.write_bytes(gzip.compress(start) + block * megabytes)
    return path


def get_error_within_memory_cap(function, *arguments):
    tracemalloc.start()
    try:
        message = get_error_message(function, *arguments)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    return message


@pytest.mark.parametrize(
    ("unit", "megabytes", "limit"),
    [
        (b"g\t1\t1\n", 100, "2,000,000 rows"),
        (b"0", 100, "8 MB a line"),
        (b"1" + b"\t" * 999_998 + b"\n", 10, "500,000 columns"),
        (b" " * 99_999 + b"\n", 2100, "2,000 MB"),
    ],
    ids=["rows", "line", "columns", "size"],
)
def test_read_counts_checks_limits_before_loading(tmp_path, unit, megabytes, limit):
    path = write_oversized_gzip(tmp_path / "c.gz", b"gene\ta\tb\n", unit, megabytes)
    assert f"exceeds the limit of {limit}" in get_error_within_memory_cap(read_counts, path, SHEET)


def test_sheets_configs_archives_and_r_files_have_limits(tmp_path):
    sheet = write_oversized_gzip(tmp_path / "s.gz", b"sample,condition\n", b"a,b\n", 5)
    assert "100,000 rows" in get_error_within_memory_cap(read_sheet, sheet)
    assert "1 MB" in get_error_within_memory_cap(
        load_config, write_file(tmp_path / "c.yaml", "#" * 1_000_001)
    )
    member = tarfile.TarInfo("a.txt")
    member.size = 10**11
    assert "20,000 MB" in get_error_within_memory_cap(
        read_counts, write_file(tmp_path / "t", member.tobuf()), SHEET
    )
    r_data = write_oversized_gzip(tmp_path / "c.rda", b"RDX3\n", b"\0", 600)
    assert "500 MB" in get_error_within_memory_cap(read_counts, r_data, SHEET)


def test_read_counts_rejects_sparse_oversized_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "gene")
        sheet.write("AZ1000000", 1)
    assert "20,000,000 cells" in get_error_within_memory_cap(
        read_counts, tmp_path / "c.xlsx", SHEET
    )


def test_read_counts_rejects_oversized_shared_strings(tmp_path):
    path = write_workbook(tmp_path / "c.xlsx", counts=[["x" * 32_000] * 10] * 1700)
    assert "500 MB" in get_error_within_memory_cap(read_counts, path, SHEET)


def test_read_counts_rejects_oversized_zip_member(tmp_path):
    with zipfile.ZipFile(write_workbook(tmp_path / "c.xlsx", counts=[["gene"]]), "a") as archive:
        archive.writestr("xl/more.xml", "")
        archive.getinfo("xl/more.xml").file_size = 10**9
    assert "500 MB" in get_error_within_memory_cap(read_counts, tmp_path / "c.xlsx", SHEET)


def test_load_config_does_not_expand_aliases(tmp_path):
    levels = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(20))
    path = write_file(tmp_path / "c.yaml", f"k0: &k0 x\n{levels}control: *k20\ncovariates: *k20\n")
    assert "control cannot be" in get_error_within_memory_cap(load_config, path)


@pytest.mark.parametrize("read", [read_gene_table, read_tx2gene, read_published_results])
@pytest.mark.parametrize(
    ("unit", "limit"),
    [(b"g\t1\n", "2,000,000 rows"), (b"0", "8 MB a line"), (b"\t1" * 999 + b"\n", "20,000,000")],
    ids=["rows", "line", "cells"],
)
def test_gene_table_readers_check_limits_before_loading(tmp_path, read, unit, limit):
    path = write_oversized_gzip(tmp_path / "t.gz", b"gene\tlogFC\n", unit, 50)
    assert f"exceeds the limit of {limit}" in get_error_within_memory_cap(read, path)


def test_read_counts_checks_limits_of_per_sample_files(tmp_path):
    write_file(tmp_path / "a.txt", "g\t1\n")
    write_oversized_gzip(tmp_path / "b.txt.gz", b"g\t", b"0", 100)
    assert "8 MB a line" in get_error_within_memory_cap(read_counts, tmp_path, SHEET)
