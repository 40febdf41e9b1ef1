"""Find the sequencing runs of experiments, and download their reads."""

import gzip
import io
import logging
import shutil
import zlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from reads2de.archives import ena, sra
from reads2de.archives.ena import SequencingRun
from reads2de.archives.transfer import (
    Provenance,
    UnavailableError,
    download,
    fetch_prefix,
    format_size,
)
from reads2de.core.errors import ExpectedError, ToolError

logger = logging.getLogger(__name__)

PARALLEL_QUERIES = 4
_PREFIX_BYTES, _MAX_PREFIX_LINES = 1 << 20, 80_000


def find_runs(experiments: Collection[str], study: str | None) -> dict[str, list[SequencingRun]]:
    """Query ENA by study, then ENA by each missing experiment, then NCBI."""
    runs_by_experiment: dict[str, list[SequencingRun]] = {
        experiment: [] for experiment in experiments
    }
    for run in ena.fetch_runs(study) if study else []:
        if run.experiment in runs_by_experiment:
            runs_by_experiment[run.experiment].append(run)
    missing = [experiment for experiment, runs in runs_by_experiment.items() if not runs]
    with ThreadPoolExecutor(PARALLEL_QUERIES) as pool:
        runs_by_experiment.update(zip(missing, pool.map(ena.fetch_runs, missing), strict=True))
    if unknown := [experiment for experiment, runs in runs_by_experiment.items() if not runs]:
        logger.info("ENA lists no runs for %s; asking NCBI.", ", ".join(unknown))
    return runs_by_experiment | {experiment: sra.search_runs(experiment) for experiment in unknown}


def describe_volume(sizes: Mapping[str, int]) -> str:
    """Format the total download size of runs; a size of 0 means unknown."""
    unknown = sum(size == 0 for size in sizes.values())
    return (
        f"{len(sizes)} sequencing run{'s' * (len(sizes) != 1)}, "
        f"{format_size(sum(sizes.values()))} to download"
        + (f", not counting {unknown} of unknown size" if unknown else "")
    )


def measure_downloads(accessions: Sequence[str]) -> dict[str, int]:
    """Return each run's size in bytes. Raise before any download if a run is unavailable."""
    with ThreadPoolExecutor(PARALLEL_QUERIES) as pool:
        fastq = dict(zip(accessions, pool.map(ena.locate_fastq, accessions), strict=True))
    archives = {run: (sra.locate_archive(run),) for run, files in fastq.items() if not files}
    sra.require_sra_tools(list(archives))
    return {run: sum(file.size or 0 for file in files) for run, files in (fastq | archives).items()}


def fetch_reads(accession: str, directory: Path, staging: Path) -> list[Provenance]:
    """Write reads_1.fastq.gz and any reads_2 to `directory`. `staging` is kept on failure."""
    files = ena.locate_fastq(accession)
    paths = [staging / f"mate_{mate}.fastq.gz" for mate in range(1, len(files) + 1)]
    try:
        sources = [download(file, path) for file, path in zip(files, paths, strict=True)]
    except UnavailableError as ena_error:
        logger.warning("%s Trying SRA instead.", ena_error)
        try:
            paths, sources = _fetch_from_sra(accession, staging)
        except ExpectedError as sra_error:
            raise ToolError(f"{ena_error} The fallback to SRA failed too: {sra_error}") from None
    if not files:
        paths, sources = _fetch_from_sra(accession, staging)
    directory.mkdir(parents=True, exist_ok=True)
    for mate, path in enumerate(paths, start=1):
        shutil.move(path, directory / f"reads_{mate}.fastq.gz")
    shutil.rmtree(staging)
    return sources


def fetch_first_reads(accession: str, directory: Path) -> list[Path]:
    """Write the first complete records of the run's FASTQ files at ENA, equally many of each."""
    mates = []
    for file in ena.locate_fastq(accession):
        stream = io.BytesIO(fetch_prefix(file.url, _PREFIX_BYTES))
        lines: list[bytes] = []
        with suppress(EOFError, OSError, zlib.error), gzip.open(stream) as text:
            lines.extend(
                islice(iter(partial(text.readline, _PREFIX_BYTES), b""), _MAX_PREFIX_LINES)
            )
        mates.append(lines)
    line_count = min(map(len, mates), default=0) // 4 * 4
    paths = [directory / f"{accession}_{mate}.fastq" for mate in range(1, len(mates) + 1)]
    for path, lines in zip(paths, mates, strict=True):
        path.write_bytes(b"".join(lines[:line_count]))
    return paths if line_count else []


def _fetch_from_sra(accession: str, staging: Path) -> tuple[list[Path], list[Provenance]]:
    remote, archive = sra.locate_archive(accession), staging / f"{accession}.sra"
    sra.require_sra_tools([accession])
    source = download(remote, archive)
    source["unpacked_by"] = f"fasterq-dump {sra.get_sra_tools_version()}"
    return sra.dump_fastq(archive), [source]
