"""Whole workflows against the loopback server. The series and ENA's replies are synthetic."""

import gzip
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from reads2de.archives import hosts
from reads2de.archives.store import fetch_file
from reads2de.config.io import load_config
from reads2de.inputs.counts import read_counts
from reads2de.inputs.sheet import read_sheet
from support.archives import compute_md5, read_rows

pytestmark = pytest.mark.slow

AUTHORS = f"{hosts.GITHUB_FILES}/zhanghfd/multiDE/1c802f37fd634438e092686a21f42aec5674802a/data"


def run_reads2de(*argv, status=0):
    process = subprocess.run(
        [sys.executable, "-m", "reads2de", *map(str, argv)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.returncode == status, process.stdout
    return process.stdout


def read_result(study, name):
    return pd.read_csv(study / "results" / name, sep="\t", index_col="gene")


def test_geo_run_matches_counts_of_local_run(archives, public_data, arabidopsis, tmp_path):
    directory = public_data / "reads" / "arabidopsis"
    genome, annotation = directory / "tair10.fasta", directory / "tair10.gtf"
    release = f"{hosts.ENSEMBL_GENOMES}/plants/release-62"
    archives.add_ensembl(
        release, "arabidopsis_thaliana", genome.read_bytes(), annotation.read_bytes()
    )
    samples, checksums = [], {}
    for number, row in enumerate(read_rows(directory / "samples.tsv"), start=1):
        run = row["fastq_1"][:9]
        names = filter(None, (row["fastq_1"], row["fastq_2"]))
        files = {
            name[9:].removesuffix(".fastq.gz"): (directory / name).read_bytes() for name in names
        }
        urls = archives.add_run(run, files, f"SRX{number}")
        checksums |= {url: f"md5:{compute_md5(archives.files[url])}" for url in urls}
        traits = f"treatment: {row['condition']}"
        samples.append({"organism_ch1": "Arabidopsis thaliana", "characteristics_ch1": traits})
    archives.add_series("GSE1", samples)
    for url, fault in zip(checksums, ["cut", "corrupt", 429, 503, "headers-only"], strict=False):
        archives.faults[url] = [fault]

    study = tmp_path / "study"
    output = run_reads2de(
        "geo", "GSE1", study, "--condition", "treatment", "--control", "mock", "--run"
    )

    counts, expected = read_result(study, "counts.tsv"), read_result(arabidopsis, "counts.tsv")
    assert expected.sum().min() > 10_000
    assert counts.set_axis(expected.columns, axis=1).equals(expected)
    assert (study / "results" / "report.html").exists()
    assert output.index("7 sequencing runs, 44.1 MB to download") < output.index("fetch_reads")
    assert not list(study.glob("work/**/*.fastq.gz*"))
    inputs = json.loads((study / "results" / "summary.json").read_text())["inputs"]
    recorded = {entry["url"]: entry["checksum"] for entry in inputs if "url" in entry}
    assert recorded.items() >= checksums.items()
    assert sum(url.startswith(release) for url in recorded) == 2


def test_run_throttles_downloads_and_repeats_no_job(archives, public_data, tmp_path):
    directory = public_data / "reads" / "arabidopsis"
    lines = gzip.decompress((directory / "SRR446035.fastq.gz").read_bytes()).splitlines(
        keepends=True
    )
    urls = {}
    for number in range(1, 6):
        reads = b"".join(
            b"".join(lines[offset : offset + 4]) for offset in range(4 * number, len(lines), 100)
        )
        (urls[number],) = archives.add_run(f"SRR{number}", {"": gzip.compress(reads, 1)})
    study, sheet = tmp_path / "study", tmp_path / "study" / "samples.tsv"
    study.mkdir()
    rows = ["sample\tcondition\trun", "s1\ta\tSRR1", "s2\ta\tSRR2", "s3\tb\tSRR3", "s4\tb\tSRR4"]
    sheet.write_text("\n".join(rows))
    reference = ("--genome", directory / "tair10.fasta", "--annotation", directory / "tair10.gtf")
    run_reads2de("init", study, "--samples", sheet, "--control", "a", *reference)

    def run_jobs(*options, status=0):
        # Spare cores let downloads run ahead of a single aligner, as they could on a cluster.
        limits = ("--cores", "8", "--resources", "downloads=1")
        output = run_reads2de(
            "run", study, "--", "results/counts.tsv", *limits, *options, status=status
        )
        return re.findall(r"rule (fetch_reads|align_and_count):.*?run=SRR(\d)", output, re.DOTALL)

    def list_expected_jobs(*numbers):
        return [(rule, str(n)) for rule in ("align_and_count", "fetch_reads") for n in numbers]

    counted_before = {}
    archives.on_request = lambda url: counted_before.setdefault(
        url, {path.stem for path in study.glob("work/counts/*")}
    )
    archives.faults[urls[4]] = ["cut", 404]
    run_jobs(status=1)
    assert "SRR1" in counted_before[urls[3]]
    assert "SRR2" in counted_before[urls[4]]

    # Relabelled, reordered and one longer, after a failed download.
    rows = [rows[0], "new\tb\tSRR5", "t4\ta\tSRR4", "t3\ta\tSRR3", "t2\tb\tSRR2", "t1\tb\tSRR1"]
    sheet.write_text("\n".join(rows))
    archives.requests.clear()
    assert sorted(run_jobs()) == list_expected_jobs(4, 5)
    assert sorted(archives.find_requests("fastq.gz")) == [urls[4], urls[5]]
    assert "Range" in dict(archives.requests)[urls[4]]
    assert list(read_result(study, "counts.tsv")) == ["new", "t4", "t3", "t2", "t1"]
    assert run_jobs() == []

    with (study / "config.yaml").open("a") as config:
        config.write("trim: never\n")
    planned = run_jobs("--dry-run")
    assert sorted(planned) == list_expected_jobs(1, 2, 3, 4, 5)
    assert planned.index(("align_and_count", "5")) < planned.index(("fetch_reads", "3"))


def read_published_test(study):
    table = read_result(study, "de/multide-2016.tsv")
    u = json.loads((study / "results" / "summary.json").read_text())["methods"]["multide-2016"]["u"]
    calls = [(table["p_value"] < 0.05 / tests).sum() for tests in (1, len(table))]
    return table, list(u.values()), calls


def test_geo_psoriasis_example_reproduces_paper(archives, public_data, tmp_path):
    # GEO's file is imitated: the authors' counts, with other headers, samples and rare genes.
    counts = pd.read_csv(public_data / "counts/psoriasis/counts.tsv.gz", sep="\t", index_col=0)
    counts = counts.rename(columns=lambda name: name.replace(".", "-"))
    counts = pd.concat([counts, (counts[:500] % 50).add_prefix("rare", axis=0)])
    counts = counts.assign(Sample_PDM_K1_1=7, Sample_N254_4=9).rename_axis("Gene")
    url = f"{hosts.GEO}/series/GSE47nnn/GSE47944/suppl/GSE47944_ps_tt_gel_raw.txt.gz"
    archives.files[url] = gzip.compress(counts.to_csv(sep="\t").encode(), 1)

    run_reads2de("geo", "--example", "psoriasis", tmp_path, "--run")
    table, u, calls = read_published_test(tmp_path)
    assert len(table) == 13_416
    assert u == pytest.approx([1, -4.20, 3.20], abs=0.01)
    assert calls == [pytest.approx(919, abs=3), 39]
    assert table.loc["ENSG00000075624|ACTB", "p_value"] == pytest.approx(0.1081, abs=0.002)


@pytest.mark.parametrize(("name", "file"), [("psoriasis", "psoriatic.rda"), ("embryo", "cell.rda")])
def test_fetch_file_verifies_authors_tables(archives, geo, public_data, tmp_path, name, file):

    archives.files[f"{AUTHORS}/{file}"] = (public_data / "services/authors" / file).read_bytes()
    assert geo(f"{name}-authors", "--example")[0] == 0
    config = load_config(tmp_path / "study" / "config.yaml")
    fetch_file(
        config.counts, config.checksums[config.counts], tmp_path / file, tmp_path / "staging"
    )
    sheet = read_sheet(config.samples)
    expected = public_data / "counts" / name
    counts = pd.read_csv(expected / "counts.tsv.gz", sep="\t", index_col=0)
    assert (read_counts(tmp_path / file, sheet).counts.to_numpy() == counts.to_numpy()).all()
    conditions = [row["condition"] for row in read_rows(expected / "samples.tsv")]
    assert list(sheet.samples["condition"]) == conditions
