"""ENA's file report: the runs of a study or experiment, and their FASTQ files."""

import csv
import logging
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from reads2de.archives.hosts import ENA, resolve_mirror
from reads2de.archives.integrity import RemoteFile
from reads2de.archives.transfer import fetch_text
from reads2de.core.errors import InputError, ToolError

logger = logging.getLogger(__name__)

_FIELDS = "run_accession,experiment_accession,fastq_ftp,fastq_md5,fastq_bytes,instrument_platform"
_UNSUPPORTED_PLATFORMS = {
    "OXFORD_NANOPORE": "long reads (Oxford Nanopore)",
    "PACBIO_SMRT": "long reads (PacBio)",
    "ABI_SOLID": "colour-space reads (SOLiD)",
}
_RUN = re.compile(r"[SED]RR[0-9]+")


@dataclass(frozen=True)
class SequencingRun:
    accession: str
    experiment: str
    files: tuple[RemoteFile, ...] = ()  # empty if the reads are only at SRA
    platform: str = ""

    def __post_init__(self) -> None:
        if not _RUN.fullmatch(self.accession):  # it will be a directory name
            raise ToolError(f"The archive lists {self.accession!r}, which is not a run accession.")


def fetch_runs(accession: str) -> list[SequencingRun]:
    """Return the runs that ENA lists for `accession`; none if it is unknown or private."""
    query = {"accession": accession, "result": "read_run", "fields": _FIELDS, "format": "tsv"}
    text = fetch_text(f"{ENA}/filereport", query)
    rows = csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        runs = [
            SequencingRun(
                row["run_accession"],
                row.get("experiment_accession", ""),
                _parse_files(row),
                row.get("instrument_platform", ""),
            )
            for row in rows
        ]
        if rows.fieldnames and "run_accession" not in rows.fieldnames:
            raise KeyError("run_accession")
    except (KeyError, ValueError, AttributeError) as error:
        raise ToolError(
            f"ENA's reply about {accession} is not a file report: {text[:200]!r}. Try again later."
        ) from error
    return sorted(runs, key=lambda run: (len(run.accession), run.accession))


def locate_fastq(accession: str) -> tuple[RemoteFile, ...]:
    """Return the run's one or two FASTQ files at ENA; none if it has no FASTQ there."""
    runs = [run for run in fetch_runs(accession) if run.accession == accession]
    return select_fastq_files(runs[0]) if runs else ()


def select_fastq_files(run: SequencingRun) -> tuple[RemoteFile, ...]:
    """Return the files to align. Raise InputError if the metadata show that they cannot be."""
    if read_type := _UNSUPPORTED_PLATFORMS.get(run.platform):
        raise InputError(
            f"Run {run.accession} holds {read_type}, but reads2de aligns short base-space reads "
            "only. Leave its sample out, or start from a count table (`geo --from counts`)."
        )
    names = {file.url.rpartition("/")[2].removesuffix(".gz"): file for file in run.files}
    selected = select_mates(run.accession, {name: file.size or 0 for name, file in names.items()})
    return tuple(names[name] for name in selected)


def select_mates(accession: str, sizes: dict[str, int]) -> list[str]:
    """Infer the layout from the run's file names, because ENA's `library_layout` is often wrong."""
    unpaired, first, second = (f"{accession}{suffix}.fastq" for suffix in ("", "_1", "_2"))
    if set(sizes) - {unpaired, first, second}:
        raise InputError(
            f"Run {accession} has the files {', '.join(map(repr, sizes))}, so it holds barcodes "
            "or long reads rather than single or paired short reads. Leave it out, or download "
            "it yourself and list the right files as fastq_1 and fastq_2."
        )
    mates = [name for name in (first, second) if name in sizes]
    if unpaired not in sizes or not mates:
        return mates or list(sizes)
    selected = [unpaired] if sizes[unpaired] > sizes[mates[0]] else mates
    logger.info(
        "Run %s mixes paired and unpaired reads; using the larger part, %s.",
        accession,
        " and ".join(selected),
    )
    return selected


def _parse_files(row: dict[str, str]) -> tuple[RemoteFile, ...]:
    if row["fastq_ftp"] == "":
        return ()
    scheme = urlsplit(resolve_mirror(ENA)).scheme
    lists = (row[field].split(";") for field in ("fastq_ftp", "fastq_md5", "fastq_bytes"))
    return tuple(
        RemoteFile(
            _add_scheme(path, scheme), f"md5:{md5}" if md5 else None, int(size) if size else None
        )
        for path, md5, size in zip(*lists, strict=True)
    )


def _add_scheme(path: str, mirror_scheme: str) -> str:
    """ENA's paths have no scheme. A mirror's own files use the scheme of its reports."""
    if "://" in path:
        return path
    return f"{'https' if path.startswith('ftp.sra.ebi.ac.uk/') else mirror_scheme}://{path}"
