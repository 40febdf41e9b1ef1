"""Building a quantifier's index once, in the cache that studies share."""

import shutil
from pathlib import Path

from reads2de.annotation.genome import MASK_FILE
from reads2de.core.cache import get_cached_directory, get_file_checksum
from reads2de.core.errors import InputError, ToolError
from reads2de.core.files import compute_digest
from reads2de.core.subprocesses import is_disk_full
from reads2de.quantification.interface import IndexJob, Quantifier
from reads2de.quantification.registry import load_quantifier


def get_index_name(
    aligner: str, genome: Path, annotation: Path, star_index_bases: int | None = None
) -> str:
    """Return the index's cache key, from the inputs' content and the quantifier's version."""
    quantifier = load_quantifier(aligner)
    key: list[object] = [get_file_checksum(genome), get_file_checksum(annotation / MASK_FILE)]
    if quantifier.indexes_annotation:
        key += [get_file_checksum(annotation / "exons.gtf"), star_index_bases]
    return f"indexes/{aligner}-{quantifier.get_version()}-{compute_digest(key)}"


def ensure_index(
    aligner: str, genome: Path, annotation: Path, threads: int, star_index_bases: int | None = None
) -> Path:
    """Return the cached index's directory, building it if it is missing or corrupt."""
    quantifier = load_quantifier(aligner)

    def build_index(directory: Path) -> None:
        job = IndexJob(
            directory=directory,
            genome=genome,
            annotation=annotation,
            threads=threads,
            star_index_bases=star_index_bases,
        )
        try:
            quantifier.build_index(job)
            # External programs do not check every write.
            if is_disk_full(directory) or not _is_valid_index(quantifier, directory):
                raise ToolError(
                    f"{quantifier.title} wrote an incomplete index. Free space on the disk that "
                    f"holds {directory.parent}, or set READS2DE_CACHE to another directory."
                )
        except Exception:
            shutil.rmtree(directory)  # it may have filled the disk
            raise

    name = get_index_name(aligner, genome, annotation, star_index_bases)
    return get_cached_directory(name, build_index)


def _is_valid_index(quantifier: Quantifier, index: Path) -> bool:
    try:
        quantifier.validate_index(index)
    except InputError:
        return False
    return True
