from pathlib import Path

from reads2de.annotation.prepare import prepare_annotation
from reads2de.study.paths import ANNOTATION
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, _ = parse_job_arguments()

with run_job(job):
    genome = job.settings["genome"]
    prepare_annotation(Path(job.settings["annotation"]), ANNOTATION, genome and Path(genome))
