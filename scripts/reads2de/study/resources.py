"""Estimates of each job's threads, memory, run time and disk, from the size of its inputs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reads2de.annotation.genome import estimate_genome_size
from reads2de.core.files import list_files
from reads2de.quantification.registry import load_quantifier
from reads2de.study.model import Study, get_read_paths, get_run_files
from reads2de.study.paths import get_stage_path

# An interpreter that has loaded the numeric libraries and is compiling kernels.
_PYTHON_MB = 700
_MAX_THREADS = 8
_CONTIG_MB = 600  # the longest human chromosome, and a copy while it is joined
_GZIP_RATIO = 4
_BYTES_PER_CELL = 60


@dataclass(frozen=True)
class Resources:
    mem_mb: float
    runtime: float = 20  # minutes
    disk_mb: float = 100

    def get_amount(self, name: str, attempt: int) -> int:
        """Each retry gets 1.5 times the previous amount."""
        return math.ceil(getattr(self, name) * 1.5 ** (attempt - 1))


def estimate_threads(study: Study, job_name: str, cores: int | None) -> int:
    """For `build_index` and `align_and_count`. Jobs of the returned size leave few cores idle."""
    if job_name == "build_index":
        requested = 1 + _estimate_genome_bases(study) / 1e7
    else:
        files = get_run_files(study.runs[job_name.partition("/")[2]])
        # The size of a download is not known yet, and archived runs are seldom small.
        requested = measure_compressed_mb(files) / 50 if files else _MAX_THREADS
    threads = min(max(math.ceil(requested), 1), _MAX_THREADS)
    if cores is None:  # a cluster without a limit
        return threads
    return max(cores // math.ceil(cores / threads), min(threads, 2, cores))


def estimate_resources(study: Study, job_name: str, threads: int) -> Resources:
    config = study.config
    match job_name.split("/"):
        case ["prepare_annotation"]:
            size_mb = measure_compressed_mb(filter(None, [study.get_data_path("annotation")]))
            return Resources(_PYTHON_MB + _CONTIG_MB + 40 * size_mb, disk_mb=100 + 10 * size_mb)
        case ["build_index"]:
            quantifier, bases = load_quantifier(str(config.aligner)), _estimate_genome_bases(study)
            return Resources(
                _PYTHON_MB + quantifier.estimate_index_memory_mb(bases),
                runtime=20 + quantifier.time_limit.index * bases / 1e9 / threads,
                disk_mb=100 + quantifier.estimate_index_disk_mb(bases),
            )
        case ["align_and_count", key]:
            quantifier, bases = load_quantifier(str(config.aligner)), _estimate_genome_bases(study)
            size_mb = measure_compressed_mb(get_read_paths(study.runs[key]))
            sorting_mb = 1000 if config.keep_bam else 0
            return Resources(
                _PYTHON_MB + quantifier.estimate_run_memory_mb(bases, threads) + sorting_mb,
                runtime=30 + quantifier.time_limit.run * size_mb / 1e3 / threads,
                disk_mb=100 + (4 * size_mb if config.keep_bam else 0),
            )
        case ["count_alignments", key]:
            size_mb = measure_compressed_mb(get_read_paths(study.runs[key]))
            return Resources(_PYTHON_MB + 300 + 0.2 * size_mb, runtime=20 + 0.1 * size_mb)
    # Until the table exists, assume as many genes as the largest annotations have.
    table = get_stage_path("table")
    cell_count = table.stat().st_size / 8 if table.exists() else 80_000 * len(study.sheet.samples)
    return Resources(
        _PYTHON_MB + cell_count * _BYTES_PER_CELL / 1e6,
        runtime=20 + cell_count / 1e6,
        disk_mb=100 + cell_count * 20 / 1e6,
    )


def measure_compressed_mb(paths: Iterable[Path]) -> float:
    """Sum the sizes of the existing files, as if all were compressed."""
    return sum(
        file.stat().st_size
        / (1e6 if file.suffix in (".gz", ".bgz", ".bam", ".cram") else 1e6 * _GZIP_RATIO)
        for path in paths
        for file in list_files(path)
        if file.exists()
    )


def list_index_files(index: Path) -> list[Path]:
    """List the files of a prebuilt index, which is named by its directory, a file or a prefix."""
    if index.is_dir():
        return list_files(index)
    prefix = index.name.partition(".")[0] if index.is_file() else index.name
    siblings = index.parent.iterdir() if index.parent.is_dir() else ()
    return sorted(file for file in siblings if file.is_file() and file.name.startswith(prefix))


def measure_index_bytes(index: Path) -> int:
    return sum(file.stat().st_size for file in list_index_files(index))


def _estimate_genome_bases(study: Study) -> int:
    if (genome := study.get_data_path("genome")) and genome.exists():
        return estimate_genome_size(genome)
    return min(measure_index_bytes(study.config.index), 4 * 10**9) if study.config.index else 0
