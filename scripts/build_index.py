from pathlib import Path

from reads2de.core.files import write_text
from reads2de.quantification.index import ensure_index
from reads2de.study.paths import ANNOTATION, INDEX_LINK
from reads2de.study.preflight.contigs import check_reference
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, threads = parse_job_arguments()
settings = job.settings

with run_job(job):
    genome = Path(settings["genome"])
    check_reference(genome, ANNOTATION / "exons.gtf")
    index = ensure_index(
        settings["aligner"], genome, ANNOTATION, threads, settings["star_index_bases"]
    )
    write_text(INDEX_LINK, f"{index}\n")
