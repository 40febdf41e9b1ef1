"""Job records: what each job's outputs were made from. They alone decide which jobs must run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from reads2de.core.cache import describe_files, get_file_checksum, verify_checksums
from reads2de.core.files import compute_digest, list_files, read_json, write_json
from reads2de.core.output_directory import verify_manifest
from reads2de.study.paths import get_record_path


@dataclass(frozen=True, kw_only=True)
class Job:
    """One execution of a rule. All fields are JSON values, so that a command line can hold it."""

    name: str  # "rule" or "rule/wildcard"
    settings: dict[str, Any]  # every value, apart from file contents, that the outputs depend on
    files: list[str]  # inputs that no job writes
    inputs: dict[str, str]  # each other input -> the name of the job that writes it
    upstream: dict[str, str]  # the name of each such job -> its digest
    outputs: list[str]  # outside results/
    published: list[str] = field(default_factory=list)  # outputs in results/
    manifest: str | None = None  # lists all that the job wrote in results/
    options: dict[str, Any] = field(default_factory=dict)  # values that cannot change the outputs

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.settings, self.files, self.upstream)


class Record(TypedDict):
    digest: str
    files: list[dict[str, Any]]  # path, bytes and checksum of each of `Job.files`
    downloads: list[dict[str, Any]]  # the same for each URL
    upstream: dict[str, str]  # job name -> fingerprint
    outputs: dict[str, dict[str, str]]  # output -> each file in it -> checksum


def read_record(job_name: str) -> Record | None:
    try:
        record = read_json(get_record_path(job_name))
    except OSError, ValueError:
        return None
    is_complete = isinstance(record, dict) and record.keys() == Record.__required_keys__
    return record if is_complete else None


def write_record(job: Job, files: list[dict[str, Any]], downloads: list[Any]) -> None:
    outputs = {
        output: {str(file): get_file_checksum(file) for file in list_files(Path(output))}
        for output in [*job.outputs, *filter(None, [job.manifest])]
    }
    upstream = {name: _compute_fingerprint(read_record(name)) for name in job.upstream}
    record = Record(
        digest=job.digest, files=files, downloads=downloads, upstream=upstream, outputs=outputs
    )
    write_json(get_record_path(job.name), record)


def collect_recorded_inputs(job_names: Iterable[str]) -> list[dict[str, Any]]:
    """Return the files and downloads that these jobs and all jobs upstream of them have read."""
    queue = list(job_names)
    entries: dict[str, dict[str, Any]] = {}
    visited = set(queue)
    for name in queue:
        if record := read_record(name):
            entries |= {str(entry): entry for entry in record["files"] + record["downloads"]}
            queue += [upstream for upstream in record["upstream"] if upstream not in visited]
            visited.update(record["upstream"])
    return list(entries.values())


def find_pending_jobs(jobs: Mapping[str, Job]) -> set[str]:
    """Return the names of the jobs that must run. `jobs` is in topological order."""
    records: dict[str, Record] = {}
    consumers: dict[str, list[str]] = {name: [] for name in jobs}
    for name, job in jobs.items():
        if (record := read_record(name)) and _matches_inputs(record, job, records):
            records[name] = record
        for upstream in job.upstream:
            consumers[upstream].append(name)

    def is_intact(name: str, output: str) -> bool:
        checksums = records[name]["outputs"].get(output)
        return checksums is not None and verify_checksums(checksums)

    queue = [
        name
        for name, job in jobs.items()
        if name not in records
        or (
            job.manifest
            and not (is_intact(name, job.manifest) and verify_manifest(Path(job.manifest)))
        )
    ]
    # A missing or modified intermediate file is made again only if a pending job reads it.
    pending, verified = set(queue), set()
    for name in queue:
        additions = set(consumers[name])
        for path, producer in jobs[name].inputs.items():
            if producer not in pending and path not in verified and not is_intact(producer, path):
                additions.add(producer)
            verified.add(path)
        queue += additions - pending
        pending |= additions
    return pending


def _matches_inputs(record: Record, job: Job, current_records: Mapping[str, Record]) -> bool:
    upstream = {name: _compute_fingerprint(current_records.get(name)) for name in job.upstream}
    if record["digest"] != job.digest or record["upstream"] != upstream:
        return False
    try:
        return record["files"] == describe_files(map(Path, job.files))
    except OSError:  # the preflight reports it
        return False


def _compute_fingerprint(record: Record | None) -> str:
    """Hash the settings and the content of all inputs of a job and of the jobs upstream of it."""
    return compute_digest(record and {**record, "outputs": None})
