"""STAR, with the annotation's junctions in its index."""

import math
import re
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from reads2de.core.citations import Reference
from reads2de.core.subprocesses import capture_output, run_subprocess
from reads2de.quantification.aligners.common import (
    GENOME_FILE,
    align_and_count,
    create_link,
    stage_genome,
)
from reads2de.quantification.interface import (
    PIPELINE_MEMORY_MB,
    IndexJob,
    InvalidIndexError,
    Quantification,
    RunJob,
    TimeLimit,
)
from reads2de.quantification.methods_text import describe_alignment
lazy from reads2de.quantification.aligners.encoding import encode_sam
lazy from reads2de.quantification.batch import ReadBatch

title = "STAR"
environment = "star.yaml"
indexes_annotation = True
aligns_to_genome = True
time_limit = TimeLimit()

_REFERENCE = Reference(
    "Dobin et al. 2013",
    "Dobin A, Davis CA, Schlesinger F, et al. (2013). STAR: ultrafast universal RNA-seq "
    "aligner. Bioinformatics 29:15-21.",
)
_MAX_PROTRUSION = 30
_SUMMARY_FILE = "Log.final.out"
_PARAMETERS_FILE = "genomeParameters.txt"
_INDEX_FILES = ("Genome", "SA", "SAindex", "chrName.txt", "chrStart.txt", "chrLength.txt")
_PINNED_INDEX_FORMAT = "2.7.4a"  # of the STAR version in envs/

describe_method = partial(describe_alignment, title, _REFERENCE)


def is_installed() -> bool:
    return shutil.which("STAR") is not None


def get_version() -> str:
    return capture_output(title, ["STAR", "--version"]).split()[-1]


def estimate_index_memory_mb(genome_bases: int) -> int:
    return 1000 + round(1.05 * _estimate_loaded_index_mb(genome_bases))


def estimate_run_memory_mb(genome_bases: int, threads: int) -> int:
    return PIPELINE_MEMORY_MB + 200 * threads + _estimate_loaded_index_mb(genome_bases)


def estimate_index_disk_mb(genome_bases: int) -> int:
    return 50 + _estimate_loaded_index_mb(genome_bases) + round(1.1e-6 * genome_bases)


def compute_prefix_length(genome_bases: int) -> int:
    """Return genomeSAindexNbases by the manual's formula, rounded down: a larger value crashes."""
    return max(1, min(14, math.floor(math.log2(max(genome_bases, 1)) / 2 - 1)))


def validate_index(index: Path) -> None:
    names = (_PARAMETERS_FILE, *_INDEX_FILES)
    if missing := [name for name in names if not (index / name).is_file()]:
        raise InvalidIndexError(title, index, f"is incomplete: it lacks {', '.join(missing)}")
    parameters = (index / _PARAMETERS_FILE).read_text(encoding="utf-8", errors="replace")
    actual, expected = _get_parameter(parameters, "versionGenome"), _get_index_format()
    if actual != expected:
        reason = f"is from another version: its format is {actual}, and STAR needs {expected}"
        raise InvalidIndexError(title, index, reason)
    # STAR does not detect truncated files itself.
    genome_size, suffix_array_size = _get_integers(parameters, "genomeFileSizes", 2)
    (prefix_length,) = _get_integers(parameters, "genomeSAindexNbases", 1)
    min_sizes = (genome_size, suffix_array_size, _compute_prefix_table_bytes(prefix_length))
    for name, min_size in zip(_INDEX_FILES, min_sizes, strict=False):
        if (index / name).stat().st_size < min_size:
            raise InvalidIndexError(title, index, f"is incomplete: {name} is truncated")


def read_index_contigs(index: Path) -> list[str]:
    return (index / "chrName.txt").read_text(encoding="utf-8").split()


def build_index(job: IndexJob) -> None:
    with stage_genome(job) as contigs:
        bases = sum(contigs.values())
        options = {
            "runMode": "genomeGenerate",
            "runThreadN": job.threads,
            "genomeDir": ".",
            "genomeFastaFiles": GENOME_FILE,
            "genomeSAindexNbases": job.star_index_bases or compute_prefix_length(bases),
            "genomeChrBinNbits": min(18, math.floor(math.log2(max(bases / len(contigs), 256)))),
            "limitGenomeGenerateRAM": (1000 + _estimate_loaded_index_mb(bases)) * 10**6,
        }
        run_subprocess(title, _make_command(options | _stage_junctions(job)), job.directory)
    (job.directory / "exons.gtf").unlink()


def quantify(batches: Iterable[ReadBatch], job: RunJob) -> Quantification:
    options: dict[str, object] = {
        "runThreadN": job.threads,
        "genomeDir": create_link(job.directory, "index", job.index),
        "readFilesIn": "/dev/stdin",
        "readFilesType": "SAM PE" if job.paired else "SAM SE",  # both mates in one stream
        "outStd": "BAM_Unsorted",
        "outSAMtype": "BAM Unsorted",
        "outBAMcompression": 0,
        "outSAMunmapped": "Within",
        # Mates of a short fragment extend past each other's start once their 5' ends are trimmed.
        "alignEndsProtrude": f"{_MAX_PROTRUSION} ConcordantPair",
    }
    if not (job.index / "sjdbList.out.tab").exists():  # a prebuilt index without an annotation
        options |= _stage_junctions(job)
    counts = align_and_count(title, _make_command(options), map(encode_sam, batches), job)
    return Quantification(counts, {_SUMMARY_FILE: job.directory / _SUMMARY_FILE})


def _make_command(options: dict[str, object]) -> list[str]:
    return ["STAR", *" ".join(f"--{key} {value}" for key, value in options.items()).split()]


def _stage_junctions(job: IndexJob | RunJob) -> dict[str, object]:
    """Link the exons into `job.directory`, and return the options that insert their junctions."""
    junction_count = (job.annotation / "splice_sites.txt").read_bytes().count(b"\n")
    return {
        "sjdbGTFfile": create_link(job.directory, "exons.gtf", job.annotation / "exons.gtf"),
        "limitSjdbInsertNsj": max(10**6, 2 * junction_count),
    }


def _estimate_loaded_index_mb(genome_bases: int) -> int:
    """Sum the genome with its junctions, the suffix array and the prefix table."""
    prefix_table_bytes = _compute_prefix_table_bytes(compute_prefix_length(genome_bases))
    return round((9.3 * genome_bases + prefix_table_bytes) / 1e6)


def _compute_prefix_table_bytes(prefix_length: int) -> int:
    """Return a lower bound: 35 bits for each k-mer of up to `prefix_length` bases."""
    return sum(4**length for length in range(1, prefix_length + 1)) * 35 // 8


def _get_index_format() -> str:
    if not is_installed():
        return _PINNED_INDEX_FORMAT
    return _get_parameter(capture_output(title, ["STAR", "--help"]), "versionGenome")


def _get_parameter(text: str, key: str) -> str:
    match = re.search(rf"^{key}[ \t]+(.*\S)", text, re.MULTILINE)
    return match[1] if match else "unknown"


def _get_integers(text: str, key: str, count: int) -> list[int]:
    """Return the parameter's first `count` integers, padded with zeros."""
    return [*map(int, re.findall(r"\d+", _get_parameter(text, key))), *[0] * count][:count]
