from contextlib import nullcontext
from pathlib import Path

from reads2de.core.output_directory import remove_outputs, replace_outputs
from reads2de.quantification.index import ensure_index
from reads2de.quantification.quantify import quantify_reads
from reads2de.study.paths import ANNOTATION, get_bam_manifest_path, get_bam_path
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, threads = parse_job_arguments()
settings = job.settings
counts, metrics = map(Path, job.outputs)
manifest = get_bam_manifest_path(counts.stem)

with run_job(job), replace_outputs(manifest) if job.published else nullcontext() as staging:
    reads = [*map(Path, settings["reads"])]
    metrics.mkdir(parents=True, exist_ok=True)
    # The cache may have been cleared since build_index ran.
    index = settings["index"] or ensure_index(
        settings["aligner"],
        Path(settings["genome"]),
        ANNOTATION,
        threads,
        settings["star_index_bases"],
    )
    quantify_reads(
        sorted(reads[0].glob("reads_?.fastq.gz")) or reads,
        aligner=settings["aligner"],
        index=Path(index),
        annotation=ANNOTATION,
        threads=threads,
        trim=settings["trim"],
        counter=settings["counter"],
        bam=staging / get_bam_path(counts.stem).name if staging else None,
        logs=metrics,
        name=counts.stem,
        strandedness=settings.get("strandedness"),
        **job.options,
    ).save(counts)
    if not staging:
        remove_outputs(manifest)  # an earlier BAM file would not match the new counts
