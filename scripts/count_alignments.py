from pathlib import Path

from reads2de.quantification.quantify import quantify_bam
from reads2de.study.paths import ANNOTATION
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, threads = parse_job_arguments()
settings = job.settings

with run_job(job):
    quantify_bam(
        Path(settings["reads"][0]),
        annotation=ANNOTATION,
        threads=threads,
        counter=settings["counter"],
        genome=settings["genome"] and Path(settings["genome"]),
    ).save(Path(job.outputs[0]))
