import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.core.cache import describe_files
from reads2de.quantification.index import ensure_index
from reads2de.study.plan import plan_count_jobs
from reads2de.study.preflight import system
from reads2de.study.preflight.main import run_preflight
from reads2de.study.records import write_record
from support.inputs import format_fastq, get_error_message


def set_system_limits(monkeypatch, memory_mb=10**6, disk_mb=10**6, genome_bases=3.1e9):
    monkeypatch.setattr(system, "get_memory_limit_mb", lambda: memory_mb)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk_mb * 1e6))
    monkeypatch.setattr(system, "estimate_genome_size", lambda _: int(genome_bases))


def test_missing_program_error_has_a_hint(study, monkeypatch):
    monkeypatch.setenv("PATH", "")
    study.config |= {"aligner": "hisat2", "multiqc": True}
    message = get_error_message(run_preflight, study.write_config())
    for part in ("HISAT2 is not on PATH", "--sdm conda", "aligner: builtin", "Install MultiQC"):
        assert part in message
    assert run_preflight(study.write_config(), local=False).config.aligner == "hisat2"


@pytest.mark.parametrize("named", [False, True])
def test_memory_error_suggests_another_aligner(study, monkeypatch, named):
    set_system_limits(monkeypatch, memory_mb=16_000)
    study.config["aligner"] = "star"
    if named:
        study.config |= {"reference": "hg19", "genome": None, "annotation": None}
    assert "machine has 16.0 GB. Set `aligner: builtin`" in get_error_message(
        run_preflight, study.write_config()
    )
    assert run_preflight(study.write_config(), local=False).config.aligner == "star"


def test_disk_error_names_the_cache(study, monkeypatch):
    set_system_limits(monkeypatch, disk_mb=1000)
    message = get_error_message(run_preflight, study.write_config())
    assert "has 1.0 GB free" in message
    assert "READS2DE_CACHE" in message


@pytest.mark.slow
def test_cached_index_needs_no_disk_space(study, monkeypatch):
    study.save("genome.fa", (study.directory / "genome.fa").read_text() + ">cached\nACGT\n")
    genome, annotation = study.directory / "genome.fa", study.directory / "annotation"
    prepare_annotation(study.directory / "genes.gtf", annotation, genome)
    ensure_index("builtin", genome, annotation, threads=1)
    set_system_limits(monkeypatch, disk_mb=0)
    assert len(run_preflight(study.write_config()).runs) == 4


def test_counted_runs_need_no_resources_until_reads_or_aligner_change(study, monkeypatch):
    config = Path(study.write_config().name)
    for job in plan_count_jobs(run_preflight(config)).values():
        for output in job.outputs:
            study.save(output, "")
        write_record(job, describe_files(map(Path, job.files)), [])
    set_system_limits(monkeypatch, memory_mb=100, disk_mb=0)
    assert len(run_preflight(config).runs) == 4
    assert "STAR needs about" in get_error_message(run_preflight, config, {"aligner": "star"})
    study.save("s0_R1.fq.gz", format_fastq(20, [f"M1:7:FC:1:0:{index}:9" for index in range(60)]))
    assert "needs about" in get_error_message(run_preflight, config)


def test_memory_limit_is_the_lowest_cgroup_limit(monkeypatch):
    monkeypatch.setattr(system, "_read_cgroup_limits", lambda: [2**62, 300 * 10**6])
    assert system.get_memory_limit_mb() == 300
    assert system.get_available_memory_mb() <= 300
