"""The input types of the workflow, and the ways to start it."""

import csv
import json
import shutil

import pytest

from reads2de import Results
from reads2de.analysis.results import read_table
from support.studies import (
    REPOSITORY,
    read_tables,
    replace_text,
    run_reads2de,
    run_snakemake,
    set_config,
)


def test_module_import_matches_de_and_preserves_host_state(small_study, tmp_path):
    shutil.copy(small_study / "results" / "counts.tsv", tmp_path / "table.tsv")
    shutil.copy(small_study / "results" / "design.tsv", tmp_path / "sheet.tsv")
    config = {"samples": "sheet.tsv", "counts": "table.tsv", "control": "control"}
    (tmp_path / "Snakefile").write_text(
        "rule host:\n    input: 'results/de/sseq.tsv'\n    output: 'copy.tsv'\n"
        "    shell: 'cp {input} {output}; cat .snakemake/locks/* > locks.txt'\n\n"
        f"module de:\n    snakefile: {str(REPOSITORY / 'Snakefile')!r}\n    config: {config}\n\n"
        "use rule * from de as de_*\n"
    )
    host_lock = tmp_path / ".snakemake" / "locks" / "7.output.lock"
    host_lock.parent.mkdir(parents=True)
    host_lock.write_text("unrelated.txt\n")
    run_snakemake("host", "--cores", 2, cwd=tmp_path)
    assert "unrelated.txt" in (tmp_path / "locks.txt").read_text()
    assert not (tmp_path / ".snakemake" / "metadata").is_symlink()

    # The host's target exists, and nothing is newer than it.
    shutil.rmtree(tmp_path / "work")
    replace_text(tmp_path / "Snakefile", "'control': 'control'", "'control': 'high'")
    run_snakemake("host", "--cores", 2, cwd=tmp_path)
    assert set(read_table(tmp_path / "copy.tsv")["versus"]) == {"high"}
    files = ["--counts", "table.tsv", "--samples", "sheet.tsv", "--out", "direct/results"]
    run_reads2de("de", *files, "--control", "high", "--no-report", cwd=tmp_path)
    assert read_tables(tmp_path) == read_tables(tmp_path / "direct")


def test_kept_bam_files_start_a_study_with_the_same_counts(new_study, small_study, tmp_path):
    set_config(new_study, keep_bam="true")
    run_reads2de("run", new_study)
    assert read_tables(new_study)["counts.tsv"] == read_tables(small_study)["counts.tsv"]

    rows = ["sample,condition,bam"]
    for run in read_table(new_study / "results" / "quality.tsv").itertuples():
        (bam,) = new_study.glob(f"results/alignments/{run.run.split('.')[0]}-*.bam")
        assert bam.with_suffix(".bam.bai").exists()
        rows.append(f"{run.sample},{run.sample[0]},{bam}")
    (tmp_path / "bams.csv").write_text("\n".join(rows))
    sheet = ["--samples", tmp_path / "bams.csv", "--control", "c"]
    run_reads2de("init", tmp_path / "bams", *sheet, "--annotation", new_study / "genes.gtf")
    run_reads2de("run", tmp_path / "bams")
    assert read_tables(tmp_path / "bams")["counts.tsv"] == read_tables(small_study)["counts.tsv"]


def test_special_characters_in_labels_and_paths_stay_text(small_study, tmp_path):
    special = "-a 'b' \"c\" $(touch ran) `touch ran` {d}"
    source = tmp_path / f"in {special}"
    source.mkdir()
    shutil.copy(small_study / "genome.fa", source / f"{special}.fa")
    shutil.copy(small_study / "genes.gtf", source / f"{special}.gtf")
    samples = {
        "=1+1": ("007", "control_2_lane1.fastq.gz"),
        "../../up": ("007", "control_3.fastq"),
        special: ("=CR/PR {x}", "high_dose_2.fastq.gz"),
        "NA": ("=CR/PR {x}", "high_dose_3.fastq"),
    }
    rows = [["sample", "condition", "fastq_1"]]
    for sample, (condition, name) in samples.items():
        file_name = f"{special} {name}" if condition == "007" else f"../$(touch ran) '{name}"
        shutil.copy(small_study / "reads" / name, source / file_name)
        rows.append([sample, condition, file_name])
    with (source / "sheet.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)

    study = tmp_path / f"study {special}"
    reference = ["--genome", source / f"{special}.fa", "--annotation", source / f"{special}.gtf"]
    run_reads2de("init", study, "--samples", source / "sheet.csv", "--control", "007", *reference)
    run_reads2de("run", study, cwd=tmp_path)

    results = Results.read(study / "results")
    assert list(results.counts) == list(samples)
    assert results.summary["design"]["levels"] == ["007", "=CR/PR {x}"]
    assert set(results.de["sseq"]["condition"]) == {"=CR/PR {x}"}
    assert not list(tmp_path.rglob("ran")) + list(tmp_path.rglob("up"))
    for text in read_tables(study).values():
        for row in csv.reader(text.decode().splitlines(), delimiter="\t"):
            assert not any(cell.startswith(("=", "-a")) for cell in row)


def test_summary_names_versions_and_checksums(small_study):
    summary = json.loads((small_study / "results" / "summary.json").read_text())
    assert {"reads2de", "snakemake", summary["settings"]["aligner"]} <= set(summary["versions"])
    recorded = {entry["path"]: entry["checksum"] for entry in summary["inputs"]}
    assert {"samples.tsv", "genome.fa", "genes.gtf", "reads/control_3.fastq"} <= set(recorded)
    assert (
        summary["reference"].items() >= {"genome": "genome.fa", "annotation": "genes.gtf"}.items()
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"control": "contrl"}, "contrl"),
        ({"genome": "absent.fa"}, "absent.fa"),
        ({"methods": "[multide]", "exclude_samples": "[c3, h3]"}, "replicate"),
        ({"max_count_above": 10**6, "methods": "multide-2016"}, "max_count_above"),
        ({"symbols": "results/genes.tsv"}, "could be lost"),
    ],
)
def test_invalid_input_exits_with_status_2(finished_study, setting, message):
    set_config(finished_study, **setting)
    assert message in run_reads2de("run", finished_study, status=2).stderr
    assert (finished_study / "results" / "report.html").exists()
