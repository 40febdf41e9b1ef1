"""Checking this machine's programs, memory and disk space against the pending alignments."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from reads2de.annotation.genome import estimate_genome_size
from reads2de.core.cache import get_cache_root, is_cache_entry_valid
from reads2de.inputs.sheet import Run
from reads2de.quantification.index import get_index_name
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from reads2de.study.model import Study
from reads2de.study.paths import INDEX_LINK
from reads2de.study.resources import measure_compressed_mb, measure_index_bytes
lazy from reads2de.annotation.prepare import prepare_annotation

# The estimates are upper bounds, so only one that clearly exceeds the memory is an error.
_MEMORY_TOLERANCE = 1.15
_BAM_BYTES_PER_FASTQ_BYTE = 1.2
_GENOME_SIZES = {
    r"hg\d|homo_sapiens|macaca|pan_troglodytes": 3.1e9,
    r"mm\d|mus_musculus|rn\d|rattus|bos_taurus|sus_scrofa|ovis|canis|equus": 2.6e9,
    r"zea_mays": 2.2e9,
    r"danRer|danio": 1.4e9,
    r"triticum_aestivum": 14.5e9,
}


def get_memory_limit_mb() -> int:
    """Return the machine's memory, or the lower limit of a container or batch job."""
    return min([psutil.virtual_memory().total, *_read_cgroup_limits()]) // 10**6


def get_available_memory_mb() -> int:
    return min(psutil.virtual_memory().available // 10**6, get_memory_limit_mb())


def check_alignment_resources(
    study: Study, runs: Sequence[Run], is_index_pending: bool, local: bool
) -> list[str]:
    """Return the errors that would prevent the alignment of `runs`."""
    config, aligner = study.config, str(study.config.aligner)
    quantifier, bases = load_quantifier(aligner), _estimate_genome_bases(study)
    memory_mb = get_memory_limit_mb() if local else None
    fastq_mb = measure_compressed_mb(path for run in runs for path in run.fastq)
    disk_mb = {Path(): _BAM_BYTES_PER_FASTQ_BYTE * fastq_mb} if config.keep_bam else {}
    errors = [*_check_memory(aligner, bases, memory_mb, builds_index=False), *_check_disk(disk_mb)]
    if not config.index:
        errors_with_build = [
            *_check_memory(aligner, bases, memory_mb, builds_index=True),
            *_check_disk({**disk_mb, get_cache_root(): quantifier.estimate_index_disk_mb(bases)}),
        ]
        if errors_with_build != errors and not _is_index_cached(study, is_index_pending):
            errors = errors_with_build
    if local and not quantifier.is_installed():
        errors.append(
            f"{quantifier.title} is not on PATH. Install it, or let conda supply it (`reads2de run "
            "DIR -- --sdm conda`), or set `aligner: builtin`, which needs no other program."
        )
    return errors


def _read_cgroup_limits() -> Iterator[int]:
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            leaf = Path(group.lstrip("/"))
            for directory in (leaf, *leaf.parents):
                file = Path("/sys/fs/cgroup", controllers, directory, name)
                if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdecimal():
                    yield int(limit)


def _estimate_genome_bases(study: Study) -> int:
    config, genome = study.config, study.get_data_path("genome")
    if genome and genome.is_file():
        return estimate_genome_size(genome)
    if config.index:
        mb_per_gigabase = load_quantifier(str(config.aligner)).estimate_index_disk_mb(10**9)
        return measure_index_bytes(config.index) * 1000 // mb_per_gigabase
    sizes = (
        size
        for pattern, size in _GENOME_SIZES.items()
        if re.search(pattern, config.reference or "")
    )
    return int(next(sizes, 0))


def _estimate_memory_mb(aligner: str, bases: int, builds_index: bool) -> int:
    quantifier = load_quantifier(aligner)
    index_mb = quantifier.estimate_index_memory_mb(bases) if builds_index else 0
    return max(quantifier.estimate_run_memory_mb(bases, 1), index_mb)


def _check_memory(
    aligner: str, bases: int, limit_mb: int | None, builds_index: bool
) -> Iterator[str]:
    required_mb = _estimate_memory_mb(aligner, bases, builds_index)
    if limit_mb is not None and bases and required_mb > _MEMORY_TOLERANCE * limit_mb:
        alternatives = [
            name for name in QUANTIFIERS if _estimate_memory_mb(name, bases, True) <= limit_mb
        ]
        hint = f"Set `aligner: {alternatives[0]}`, use" if alternatives else "Use"
        yield (
            f"{load_quantifier(aligner).title} needs about {required_mb / 1000:.1f} GB of memory "
            f"for this genome, and this machine has {limit_mb / 1000:.1f} GB. {hint} a larger "
            "machine, or run on a cluster (--profile)."
        )


def _check_disk(required_mb: dict[Path, float]) -> Iterator[str]:
    """`required_mb` gives the size to be written in each directory. They may share a device."""
    totals_mb: Counter[int] = Counter()
    for directory, size_mb in required_mb.items():
        absolute = directory.absolute()
        ancestor = next(path for path in (absolute, *absolute.parents) if path.exists())
        device, free_mb = ancestor.stat().st_dev, shutil.disk_usage(ancestor).free / 1e6
        totals_mb[device] += int(size_mb)
        is_cache = directory == get_cache_root()
        hint = "set READS2DE_CACHE to another directory" if is_cache else "set `keep_bam: false`"
        if not os.access(ancestor, os.W_OK) or not ancestor.is_dir():
            yield f"{absolute} cannot be written to. Change its permissions, or {hint}."
        elif totals_mb[device] > free_mb:
            yield (
                f"The disk of {absolute} has {free_mb / 1000:.1f} GB free, and about "
                f"{totals_mb[device] / 1000:.1f} GB is needed. Free some space, or {hint}."
            )


def _is_index_cached(study: Study, is_index_pending: bool) -> bool:
    """This may read the whole genome, so call it only to avoid an error."""
    if not is_index_pending and INDEX_LINK.is_file():
        return is_cache_entry_valid(Path(INDEX_LINK.read_text(encoding="utf-8").strip()))
    aligner = str(study.config.aligner)
    if not any((get_cache_root() / "indexes").glob(f"{aligner}-*/")):
        return False
    quantifier = load_quantifier(aligner)
    genome, annotation = study.get_data_path("genome"), study.get_data_path("annotation")
    if not (
        genome
        and genome.exists()
        and annotation
        and annotation.exists()
        and quantifier.is_installed()
    ):
        return True  # unknown until the download, which is no reason for an error
    with TemporaryDirectory() as directory:
        prepare_annotation(annotation, Path(directory), genome)
        name = get_index_name(aligner, genome, Path(directory), study.config.star_index_bases)
    return is_cache_entry_valid(get_cache_root() / name)
