"""A rerun recomputes all that differs from its records, and nothing else."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from reads2de import Results
from support.studies import (
    REPOSITORY,
    copy_inputs,
    list_pending_rules,
    read_contents,
    read_tables,
    replace_text,
    run_and_list_rules,
    run_command,
    run_reads2de,
    set_config,
)

READ_RULES = {"prepare_annotation", "build_index", "align_and_count"}


def test_unchanged_study_runs_no_job_whatever_its_timestamps(finished_study, tmp_path):
    shutil.rmtree(finished_study / ".snakemake")
    shutil.rmtree(finished_study / "logs")
    for path in [*finished_study.glob("reads/*"), *finished_study.glob("*.*")]:
        path.touch()
    (tmp_path / "installation").symlink_to(sys.prefix)
    python = tmp_path / "installation" / Path(sys.executable).relative_to(sys.prefix)
    process = run_command([python, "-m", "reads2de", "run", finished_study, "--", "--dry-run"])
    assert "Nothing to be done" in process.stdout + process.stderr


def test_setting_reruns_only_dependent_jobs(finished_study):
    set_config(finished_study, organism="mouse")
    assert list_pending_rules(finished_study) == ["report"]
    set_config(finished_study, normalization="median")
    pending = set(list_pending_rules(finished_study))
    assert pending >= {"normalize", "test_genes", "report"}
    assert pending.isdisjoint({*READ_RULES, "count_table", "filter_genes"})


def test_relabelling_and_changing_methods_aligns_nothing(finished_study):
    replace_text(finished_study / "samples.tsv", "h2\thigh", "renamed\tcontrol")
    set_config(finished_study, methods="[sseq]", max_count_above=10)
    assert READ_RULES.isdisjoint(run_and_list_rules(finished_study))
    results = Results.read(finished_study / "results")
    assert results.samples.loc["renamed", "condition"] == "control"
    assert "renamed" in results.counts
    assert list(results.de) == ["sseq"]
    assert "de/multide.tsv" not in read_tables(finished_study)


def test_added_sample_aligns_only_itself_and_new_genome_aligns_all(finished_study):
    with (finished_study / "samples.tsv").open("a") as sheet:
        sheet.write("h1\thigh\treads/high_dose_1_1.fastq.gz\treads/high_dose_1_2.fastq.gz\n")
    assert [rule for rule in list_pending_rules(finished_study) if rule in READ_RULES] == [
        "align_and_count"
    ]
    with (finished_study / "genome.fa").open("a") as genome:
        genome.write(">extra\nACGTACGTAC\n")
    pending = list_pending_rules(finished_study)
    assert (pending.count("align_and_count"), pending.count("build_index")) == (5, 1)


def test_changes_apply_after_work_directory_is_deleted(finished_study):
    shutil.rmtree(finished_study / "work")
    replace_text(finished_study / "samples.tsv", "h2\t", "renamed\t")
    set_config(finished_study, control="high", fdr=0.2, reference="hg19")
    run_reads2de("run", finished_study)
    results = Results.read(finished_study / "results")
    assert results.summary["design"]["levels"] == ["high", "control"]
    assert results.summary["settings"]["fdr"] == 0.2
    assert "renamed" in results.counts
    methods_text = (finished_study / "results" / "methods.txt").read_text()
    assert "genome.fa" in methods_text
    assert "hg19" not in methods_text  # `genome` and `annotation` override the named reference


def run_with_failing_alignments(study, tmp_path):
    """Make each alignment job exit as if it were killed."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if any(argument.endswith('align_and_count.py') for argument in sys.orig_argv):\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    run_reads2de("run", study, "--", "--retries", 0, status=1, env={"PYTHONPATH": path})


def test_older_fastq_is_aligned_after_failed_attempt(finished_study, tmp_path):
    reads = finished_study / "reads" / "high_dose_3.fastq"
    lines = reads.read_text().splitlines(keepends=True)
    reads.write_text("".join(lines[: 4 * 9000]))
    os.utime(reads, (1e9, 1e9))
    run_with_failing_alignments(finished_study, tmp_path)
    assert run_and_list_rules(finished_study).count("align_and_count") == 1
    quality = Results.read(finished_study / "results").quality.set_index("sample")
    assert quality.loc["h3", "fragments"] == 9000


def test_new_alignment_settings_stay_pending_after_failure(finished_study, tmp_path):
    previous = read_contents(finished_study / "results")
    set_config(finished_study, trim="always", counter="htseq")
    run_with_failing_alignments(finished_study, tmp_path)
    assert read_contents(finished_study / "results") == previous
    assert list_pending_rules(finished_study).count("align_and_count") == 4


def test_edited_and_deleted_results_are_restored_and_edits_are_kept(finished_study):
    results = finished_study / "results"
    symbols = Results.read(results).symbols
    (finished_study / "sets.gmt").write_text("\t".join(["set", "", *symbols.index[:40]]) + "\n")
    set_config(finished_study, gene_sets="sets.gmt")
    (results / "enrichment.tsv").write_text("the user's own table")
    assert "enrichment.tsv" in run_reads2de("run", finished_study).stderr
    expected = read_tables(finished_study) | {"report.html": (results / "report.html").read_bytes()}

    header, *rows = expected["counts.tsv"].splitlines(keepends=True)
    edits = {
        "counts.tsv": b"".join([header, *sorted(rows, reverse=True)]),
        "de/multide.tsv": b"".join(expected["de/multide.tsv"].splitlines(keepends=True)[:5]),
    }
    for name, content in edits.items():
        (results / name).write_bytes(content)
    assert run_and_list_rules(finished_study) == ["report"]
    assert {name: (results / name).read_bytes() for name in expected} == expected
    backups = set(read_contents(results / "backup").values())
    assert backups == {*edits.values(), b"the user's own table"}

    names = set(read_contents(results))
    shutil.rmtree(results / "figures")
    (results / "enrichment.tsv").unlink()
    (results / "methods.txt").unlink()
    assert run_and_list_rules(finished_study) == ["report"]
    assert set(read_contents(results)) == names


@pytest.fixture
def stored_study(tmp_path):
    return shutil.copytree(REPOSITORY / "tests" / "stored" / "format-1", tmp_path / "stored")


def test_users_files_survive_first_run(stored_study, tmp_path):
    study = copy_inputs(stored_study, tmp_path / "study")
    (study / "results").mkdir()
    names = ["quality.tsv", "enrichment.tsv", "counts.tsv"]
    for name in names:
        (study / "results" / name).write_text(f"my {name}")
    assert "Moved to results/backup" in run_reads2de("run", study).stderr
    contents = read_contents(study / "results").values()
    assert all(f"my {name}".encode() in contents for name in names)
    results = Results.read(study / "results")
    assert results.quality is results.enrichment is None


def test_format_1_study_reruns_without_losing_a_file(stored_study):
    previous = read_contents(stored_study / "results")
    (stored_study / ".snakemake").mkdir()
    (stored_study / ".snakemake" / "metadata").symlink_to("../work/history")
    set_config(stored_study, methods="[multide]")
    run_reads2de("run", stored_study)
    assert set(previous.values()) <= set(read_contents(stored_study / "results").values())
    assert not (stored_study / "results" / "de" / "sseq.tsv").exists()
