"""The paths that the workflow writes, relative to the study directory."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from reads2de.core.files import compute_digest

RESULTS, WORK, LOGS = Path("results"), Path("work"), Path("logs")
WORKFLOW_DIRECTORIES = (RESULTS, WORK, LOGS)

RECORDS = WORK / "records"
FAILURES = WORK / "failures"
DOWNLOADS = WORK / "downloads"
PARTIAL_DOWNLOADS = WORK / "unfinished"
DOWNLOAD_SLOTS = WORK / "slots"
READS = WORK / "reads"
ANNOTATION = WORK / "annotation"
INDEX_LINK = WORK / "index.txt"  # holds the index's path in the cache
QUANTIFICATION_SUMMARY = WORK / "quantification.npz"
METRICS = LOGS / "metrics"
MULTIQC_REPORT = RESULTS / "multiqc.html"
MULTIQC_MANIFEST = RESULTS / ".reads2de-multiqc.json"


def get_record_path(job_name: str) -> Path:
    return RECORDS / f"{job_name}.json"


def get_log_path(job_name: str) -> Path:
    return LOGS / f"{job_name}.log"


def get_run_counts_path(run_key: str, from_bam: bool = False) -> Path:
    return WORK / ("bam_counts" if from_bam else "counts") / f"{run_key}.npz"


def get_bam_path(run_key: str) -> Path:
    return RESULTS / "alignments" / f"{run_key}.bam"


def get_bam_manifest_path(run_key: str) -> Path:
    return RESULTS / "alignments" / f".reads2de-{run_key}.json"


def get_stage_path(result_key: str) -> Path:
    return WORK / "stages" / f"{result_key}.npz"


def get_download_path(url: str) -> Path:
    return DOWNLOADS / compute_digest(url) / sanitize_name(PurePosixPath(urlsplit(url).path).name)


def sanitize_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "_", text).strip("_.")[-80:] or "file"
