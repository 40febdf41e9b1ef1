"""Finding and fetching runs. ENA's replies are recorded where `public_data` is used."""

import gzip
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from reads2de.archives import ena, hosts, sra
from reads2de.archives.reads import fetch_first_reads, fetch_reads, find_runs, measure_downloads
from reads2de.core.errors import InputError, ToolError
from reads2de.study.preflight.archived_reads import check_archived_runs
from support.annotation import draw_sequence
from support.archives import compute_md5

REPORT = f"{hosts.ENA}/filereport"


def fetch_run_files(tmp_path, run="SRR1"):
    sources = fetch_reads(run, tmp_path / "reads", tmp_path / "staging")
    assert not (tmp_path / "staging").exists()
    return {path.name: path.read_bytes() for path in (tmp_path / "reads").iterdir()}, sources


@pytest.mark.parametrize(
    ("recording", "suffixes"),
    [
        ("SRR8426358_paired", ["_1", "_2"]),
        ("SRR3098579_paired", ["_1", "_2"]),
        ("SRR1603661_three_files", ["_1", "_2"]),
        ("SRR5818004_one_file", [""]),
        ("SRR6835844_no_fastq", []),
    ],
)
def test_locate_fastq_infers_layout_from_file_names(archives, public_data, recording, suffixes):
    archives.files[REPORT] = (public_data / "services" / "ena" / f"{recording}.tsv").read_bytes()
    run = recording.split("_")[0]
    files = ena.locate_fastq(run)
    assert [file.url.rpartition("/")[2] for file in files] == [
        f"{run}{suffix}.fastq.gz" for suffix in suffixes
    ]
    assert all(file.url.startswith(hosts.ENA_FILES) and file.size for file in files)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"_2": b"two", "_1": b"one", "": b"x"}, [b"one", b"two"]),
        ({"": b"mostly single", "_1": b"1", "_2": b"2"}, [b"mostly single"]),
        ({"_1": b"one"}, [b"one"]),
    ],
)
def test_fetch_reads_selects_mates_by_suffix(archives, tmp_path, files, expected):
    archives.add_run("SRR1", files)
    reads, sources = fetch_run_files(tmp_path)
    assert reads == {f"reads_{n}.fastq.gz": content for n, content in enumerate(expected, 1)}
    assert [source["checksum"] for source in sources] == [f"md5:{compute_md5(c)}" for c in expected]


def test_measure_downloads_rejects_barcode_reads(archives):
    archives.add_run("SRR1", {"_1": b"1", "_2": b"2", "_3": b"3"})
    with pytest.raises(InputError, match="barcodes"):
        measure_downloads(["SRR1"])


def test_fetch_reads_keeps_finished_mate_after_failure(archives, tmp_path):
    first, second = archives.add_run("SRR1", {"_1": b"one", "_2": b"two"})
    archives.faults[second] = [404]
    with pytest.raises(ToolError):
        fetch_run_files(tmp_path)
    assert not (tmp_path / "reads").exists()
    assert len(fetch_run_files(tmp_path)[0]) == 2
    assert len(archives.find_requests(first)) == 1


def test_fetch_reads_rejects_run_with_empty_report(archives, tmp_path):
    with pytest.raises(InputError, match="Neither ENA nor SRA has public reads for SRR1"):
        fetch_run_files(tmp_path)


@pytest.mark.parametrize(
    "response",
    [b"Service unavailable\n", b"run_accession\tfastq_ftp\tfastq_md5\tfastq_bytes\nSRR1\ta;b\tc"],
)
def test_fetch_runs_rejects_malformed_report(archives, response):
    archives.files[REPORT] = response
    with pytest.raises(ToolError, match="not a file report"):
        ena.fetch_runs("SRR1")


def test_find_runs_rejects_path_as_accession(archives):
    archives.add_run("../../SRR1", {"": b"reads"})
    with pytest.raises(ToolError, match="not a run accession"):
        find_runs(["SRX1"], "SRP1")


def test_find_runs_queries_study_then_experiment_then_ncbi(archives):
    for run, experiment, study in [(10, 1, 1), (9, 1, 1), (2, 2, 7), (4, 4, 1)]:
        archives.add_run(f"SRR{run}", {"": b"reads"}, f"SRX{experiment}", f"SRP{study}")
    archives.files[f"{hosts.EUTILS}/esearch.fcgi"] = b'{"esearchresult": {"idlist": ["5"]}}'
    archives.files[f"{hosts.EUTILS}/efetch.fcgi"] = b"Run,Experiment\nSRR3,SRX3\nSRR8,SRX8\n"
    runs_by_experiment = find_runs(["SRX1", "SRX2", "SRX3"], "SRP1")
    assert {name: [run.accession for run in runs] for name, runs in runs_by_experiment.items()} == {
        "SRX1": ["SRR9", "SRR10"],
        "SRX2": ["SRR2"],
        "SRX3": ["SRR3"],
    }
    assert not archives.find_requests("accession=SRX1")


def test_measure_downloads_requires_sra_tools(archives, monkeypatch, tmp_path):
    archives.add_sra_archive("SRR1", b"archive")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"SRR1.*sra-toolkit"):
        measure_downloads(["SRR1"])


@pytest.mark.parametrize(
    ("platform", "message"),
    [("OXFORD_NANOPORE", "long reads"), ("PACBIO_SMRT", "long reads"), ("ABI_SOLID", "colour")],
)
@pytest.mark.parametrize("files", [{"": b"reads"}, {}], ids=["ENA", "SRA"])
def test_measure_downloads_rejects_unsupported_platform(archives, files, platform, message):
    archives.add_run("SRR1", files, platform=platform)
    with pytest.raises(InputError, match=f"SRR1 holds {message}"):
        measure_downloads(["SRR1"])


@pytest.mark.parametrize("fault", [404, "html", "corrupt", 403])
def test_fetch_reads_falls_back_to_sra(archives, tmp_path, monkeypatch, fault):
    def dump_fastq(archive):
        return [archive.copy(archive.with_name("dump.fastq.gz"))]

    (url,) = archives.add_run("SRR1", {"": b"from ENA"})
    archives.faults[url] = [fault] * 20
    with pytest.raises(ToolError, match=r"SRR1\.fastq\.gz.*fallback to SRA failed too"):
        fetch_run_files(tmp_path)
    archives.add_sra_archive("SRR1", b"from SRA")
    monkeypatch.setattr(sra, "require_sra_tools", len)
    monkeypatch.setattr(sra, "dump_fastq", dump_fastq)
    monkeypatch.setattr(sra, "get_sra_tools_version", lambda: "3.0.3")
    files, (source,) = fetch_run_files(tmp_path)
    assert files == {"reads_1.fastq.gz": b"from SRA"}
    assert source["url"].startswith(hosts.SRA_FILES)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ('\n"fasterq-dump" version 2.11.3\n', "2.11.3"),
        ("\n/opt/1.0/fasterq-dump : 3.0.3\n", "3.0.3"),
    ],
)
def test_get_sra_tools_version_parses_both_formats(monkeypatch, text, version):
    monkeypatch.setattr(sra, "_run_fasterq_dump", lambda *options: text)
    assert sra.get_sra_tools_version() == version


def test_fetch_first_reads_writes_equally_many_complete_records(archives, tmp_path):
    rng = random.Random(1)
    mates = [
        "".join(f"@r\n{rng.randbytes(size).hex()}\n+\n{'I' * 2 * size}\n" for _ in range(12_000))
        for size in (20, 100)
    ]
    files = {f"_{n}": gzip.compress(text.encode(), 1) for n, text in enumerate(mates, start=1)}
    archives.add_run("SRR1", files)
    texts = [path.read_text() for path in fetch_first_reads("SRR1", tmp_path)]
    assert all(map(str.startswith, mates, texts, strict=True))
    (line_count,) = {text.count("\n") for text in texts}
    assert line_count % 4 == 0
    assert 4 * 5000 < line_count < 4 * 12_000


def test_check_archived_runs_rejects_barcodes_without_a_download(archives):
    def make_fastq(length):
        reads = (f"@r{n}\n{draw_sequence(length, n)}\n+\n{'I' * length}\n" for n in range(300))
        return gzip.compress("".join(reads).encode())

    archives.add_run("SRR1", {"_1": make_fastq(28), "_2": make_fastq(90)})
    archives.add_run("SRR2", {"": make_fastq(90)})
    archives.add_run("SRR3", {"": b"not FASTQ"})
    with pytest.raises(InputError, match=r"^Run SRR1: read 1 looks like a barcode"):
        check_archived_runs(["SRR1", "SRR2", "SRR3"])
    assert not archives.find_requests("fastq.gz")


@pytest.fixture
def offline_sra_tools(tmp_path, monkeypatch):
    """The real programs with no network, and without the launcher that looks for a cloud."""
    launcher = shutil.which("fasterq-dump")
    dumper = launcher and next(Path(launcher).resolve().parent.glob("fasterq-dump-orig*"), None)
    if not (dumper and shutil.which("latf-load") and shutil.which("unshare")):
        pytest.skip("needs sra-tools with its loaders, and unshare")
    offline = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*offline, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let sra-tools be cut off from the network")
    wrapper = tmp_path / "fasterq-dump"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*offline, str(dumper)])} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda command: subprocess.run([*offline, *command.split()], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_fetch_reads_extracts_sra_archive(archives, tmp_path, offline_sra_tools):
    mates = {1: ["ACGTACGTAA", "GGGGCCCCAT"], 2: ["TTTTACGTCC", "CATCATCATG"]}
    for mate, reads in mates.items():
        records = (f"@r{n}/{mate}\n{read}\n+\nIIIIIFFFFF\n" for n, read in enumerate(reads))
        (tmp_path / f"{mate}.fastq").write_text("".join(records))
    offline_sra_tools("latf-load 1.fastq 2.fastq -o table --quality PHRED_33 --cache-size 16 -t .")
    offline_sra_tools("kar -c run.sra -d table")
    archives.add_run("SRR1", {})
    archives.add_sra_archive("SRR1", (tmp_path / "run.sra").read_bytes())
    files, (source,) = fetch_run_files(tmp_path)
    for mate, reads in mates.items():
        assert gzip.decompress(files[f"reads_{mate}.fastq.gz"]).decode().split("\n")[1::4] == reads
    assert source["url"] == f"{hosts.SRA_FILES}/sra/SRR1/SRR1"
    assert source["unpacked_by"].startswith("fasterq-dump 3")
