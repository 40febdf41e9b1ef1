from pathlib import Path

from reads2de.archives.store import fetch_file
from reads2de.study.paths import PARTIAL_DOWNLOADS
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, _ = parse_job_arguments()
target = Path(job.outputs[0])

with run_job(job) as downloads:
    staging = PARTIAL_DOWNLOADS / target.parent.name
    downloads.append(fetch_file(job.settings["url"], job.settings["checksum"], target, staging))
