"""NCBI's Sequence Read Archive, for the runs that ENA does not know or has no FASTQ for."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

from isal import igzip

from reads2de.archives.ena import SequencingRun, select_mates
from reads2de.archives.hosts import EUTILS, SRA_LOCATOR
from reads2de.archives.integrity import RemoteFile
from reads2de.archives.transfer import NotFoundError, fetch_text
from reads2de.core.errors import InputError, ToolError

_FASTERQ_DUMP = "fasterq-dump"


def search_runs(experiment: str) -> list[SequencingRun]:
    common = {"db": "sra", "tool": "reads2de"}
    reply = fetch_text(f"{EUTILS}/esearch.fcgi", common | {"term": experiment, "retmode": "json"})
    try:
        identifiers = ",".join(json.loads(reply)["esearchresult"]["idlist"])
    except (ValueError, KeyError, TypeError) as error:
        raise ToolError(f"NCBI's search for {experiment} failed: {reply[:200]!r}.") from error
    if not identifiers:
        return []
    query = common | {"id": identifiers, "rettype": "runinfo", "retmode": "text"}
    rows = csv.DictReader(fetch_text(f"{EUTILS}/efetch.fcgi", query).splitlines())
    runs = {row["Run"]: row for row in rows if row.get("Experiment") == experiment}
    return [
        SequencingRun(run, experiment, (), runs[run].get("Platform", "")) for run in sorted(runs)
    ]


def locate_archive(accession: str) -> RemoteFile:
    """Locate a free copy of the run's archive, preferring one with original quality scores."""
    query = {"acc": accession, "accept-alternate-locations": "yes"}
    try:
        reply = fetch_text(f"{SRA_LOCATOR}/retrieve", query)
        files = [file for result in json.loads(reply)["result"] for file in result.get("files", [])]
        copies = [
            RemoteFile(location["link"], f"md5:{file['md5']}", int(file["size"]))
            for file in sorted(files, key=lambda file: bool(file.get("noqual")))
            if file["type"] == "sra"
            for location in file.get("locations", [])
            if "link" in location
            and not (location.get("payRequired") or location.get("ceRequired"))
        ]
    except NotFoundError:
        copies = []
    except (ValueError, KeyError, TypeError) as error:
        raise ToolError(
            f"NCBI's reply about {accession} lists no files: {reply[:200]!r}."
        ) from error
    if not copies:
        raise InputError(
            f"Neither ENA nor SRA has public reads for {accession}. It may be mistyped, private "
            "or under controlled access. Correct it, or list its sample under exclude_samples."
        )
    return copies[0]


def require_sra_tools(accessions: list[str]) -> None:
    if accessions and not shutil.which(_FASTERQ_DUMP):
        raise InputError(
            f"ENA has no usable FASTQ for {', '.join(accessions)}, and SRA's copy needs "
            f"{_FASTERQ_DUMP}. Install sra-tools (Debian: sra-toolkit), then run the study again."
        )


def get_sra_tools_version() -> str:
    """Parse `fasterq-dump : 3.0.3`, or the older `"fasterq-dump" version 2.11.3`."""
    versions = re.findall(r"\d+(?:\.\d+)+", _run_fasterq_dump("--version"))
    return versions[-1] if versions else "of unknown version"


def dump_fastq(archive: Path) -> list[Path]:
    """Extract `ACCESSION.sra` in its directory to one or two gzipped FASTQ files."""
    directory = archive.with_name("dump").absolute()
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    _run_fasterq_dump(
        "--split-3", "-e", "2", "-t", str(directory), "-O", str(directory), str(archive.absolute())
    )
    sizes = {path.name: path.stat().st_size for path in directory.glob("*.fastq")}
    if not sizes:
        raise ToolError(f"{_FASTERQ_DUMP} found no reads in {archive}. Leave this run out.")
    compressed_paths = []
    for name in select_mates(archive.stem, sizes):
        compressed_paths.append(directory / f"{name}.gz")
        with (
            (directory / name).open("rb") as source,
            igzip.open(compressed_paths[-1], "wb", 1) as stream,
        ):
            shutil.copyfileobj(source, stream, 1 << 22)
        (directory / name).unlink()
    return compressed_paths


def _run_fasterq_dump(*options: str) -> str:
    process = subprocess.run(
        [_FASTERQ_DUMP, *options], capture_output=True, text=True, errors="replace"
    )
    if process.returncode:
        raise ToolError(
            f"{_FASTERQ_DUMP} failed: {process.stderr.strip()[-1000:]}\n"
            "It needs free disk space of about ten times the archive's size."
        )
    return process.stdout
