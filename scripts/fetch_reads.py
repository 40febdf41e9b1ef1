from pathlib import Path

from reads2de.archives.reads import fetch_reads
from reads2de.study.paths import PARTIAL_DOWNLOADS
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, _ = parse_job_arguments()
accession = job.settings["accession"]

with run_job(job) as downloads:
    downloads += fetch_reads(accession, Path(job.outputs[0]), PARTIAL_DOWNLOADS / accession)
