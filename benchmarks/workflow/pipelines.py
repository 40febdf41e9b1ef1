"""The timed pipelines. Each `prepare_` function fills a directory and returns the task to time."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from study import SALMON, SAMPLES, Study

type Task = Callable[[], object]
type Command = Sequence[object]

_SCRIPT_DIRECTORY = Path(__file__).resolve().parent
_READS2DE = (sys.executable, "-m", "reads2de")
_DRY_RUN_SAMPLES = 1000


def run_commands(
    directory: Path, *pipeline: Command, output: str = "log.txt", **environment: str
) -> None:
    """Run commands joined by pipes."""
    with (
        (directory / "log.txt").open("ab") as log,
        (directory / output).open("ab") as output_stream,
    ):
        processes: list[subprocess.Popen[bytes]] = []
        for command in pipeline:
            source = processes[-1].stdout if processes else None
            processes.append(
                subprocess.Popen(
                    list(map(str, command)),
                    stdin=source,
                    stdout=output_stream if command is pipeline[-1] else subprocess.PIPE,
                    stderr=log,
                    cwd=directory,
                    env=os.environ | environment,
                )
            )
            if source:
                source.close()
        if any([process.wait() for process in processes]):  # noqa: C419
            sys.exit(f"{pipeline[0][0]} failed; see {directory / 'log.txt'}")


def map_samples(function: Callable[[str], object], job_count: int) -> None:
    with ThreadPoolExecutor(job_count) as pool:
        list(pool.map(function, SAMPLES))


def prepare_workflow(
    study: Study, directory: Path, aligner: str = "builtin", cold: bool = False
) -> Task:
    _init_study(study, directory, study.sheet, "--aligner", aligner)
    if not cold:
        study.ensure_index(aligner)
        run_commands(directory, [*_READS2DE, "demo", "warm-up", "--cores", study.cores])
    cache = {"READS2DE_CACHE": str(directory / "empty-cache")} if cold else {}
    return lambda: run_commands(
        directory, [*_READS2DE, "run", "study", "--cores", study.cores], **cache
    )


def prepare_hisat2(study: Study, directory: Path, tuned: bool = False) -> Task:
    threads, options = (1, ["--no-temp-splicesite"]) if tuned else (study.cores, [])
    hisat2 = _make_hisat2_command(study, threads)

    def align_sample(sample: str) -> None:
        run_commands(directory, [*hisat2(sample), *options, "-S", os.devnull])

    return lambda: map_samples(align_sample, study.cores // threads)


def prepare_htseq_pipeline(study: Study, directory: Path) -> Task:
    hisat2 = _make_hisat2_command(study, 1)

    def count_sample(sample: str) -> None:
        bam = f"{sample}.bam"
        run_commands(directory, hisat2(sample), ["samtools", "sort", "-o", bam])
        options = ["-q", "-r", "pos", "-s", "reverse", bam, study.annotation / "exons.gtf"]
        run_commands(directory, ["htseq-count", *options], output=f"{sample}.counts")

    def run_task() -> None:
        map_samples(count_sample, study.cores)
        run_commands(directory, ["Rscript", _SCRIPT_DIRECTORY / "edger.R", study.sheet])

    return run_task


def prepare_star_pipeline(study: Study, directory: Path) -> Task:
    index = study.ensure_index("star")

    def count_sample(sample: str) -> None:
        first, second = study.get_read_paths(sample)
        trimmed = [f"{sample}_{mate}.fastq.gz" for mate in (1, 2)]
        reports = ["-j", f"{sample}.json", "-h", f"{sample}.html"]
        files = ["-i", first, "-I", second, "-o", trimmed[0], "-O", trimmed[1]]
        run_commands(directory, ["fastp", "-w", 1, *files, *reports])
        star = [
            *("STAR", "--genomeDir", index, "--readFilesIn", *trimmed),
            *("--readFilesCommand", "zcat", "--outFileNamePrefix", f"{sample}."),
            *("--quantMode", "GeneCounts", "--outSAMtype", "None"),
        ]
        run_commands(directory, star)

    def run_task() -> None:
        map_samples(count_sample, study.cores)
        run_commands(directory, ["Rscript", _SCRIPT_DIRECTORY / "deseq2.R", study.sheet])

    return run_task


def prepare_salmon(study: Study, directory: Path) -> Task:
    command = [*SALMON, "quant", "-i", study.ensure_salmon_index(), "-l", "A", "-p", study.cores]

    def quantify_sample(sample: str) -> None:
        first, second = study.get_read_paths(sample)
        run_commands(directory, [*command, "-1", first, "-2", second, "-o", sample])

    return lambda: map_samples(quantify_sample, 1)


def prepare_dry_run(study: Study, directory: Path) -> Task:
    _init_study(study, directory, study.write_large_sheet(directory, _DRY_RUN_SAMPLES))
    return lambda: run_commands(directory, [*_READS2DE, "run", "study", "--", "--dry-run"])


def _init_study(study: Study, directory: Path, sheet: Path, *options: object) -> None:
    command = [
        *(*_READS2DE, "init", "study", "--samples", sheet, "--control", "control"),
        *("--genome", study.genome, "--annotation", study.gtf, *options),
    ]
    run_commands(directory, command)


def _make_hisat2_command(study: Study, threads: int) -> Callable[[str], list[object]]:
    index, sites = study.ensure_index("hisat2") / "genome", study.annotation / "splice_sites.txt"
    command = ["hisat2", "-p", threads, "-x", index, "--known-splicesite-infile", sites]
    return lambda sample: [
        *command,
        "-1",
        study.get_read_paths(sample)[0],
        "-2",
        study.get_read_paths(sample)[1],
    ]


# name -> (description, setup function)
PIPELINES: dict[str, tuple[str, Callable[[Study, Path], Task]]] = {
    "reads2de": ("reads2de run, FASTQ to report", prepare_workflow),
    "cold": (
        "The same, with an empty cache: no kernels, no index",
        partial(prepare_workflow, cold=True),
    ),
    "salmon": ("Salmon alone", prepare_salmon),
    "reads2de-hisat2": ("reads2de run with HISAT2", partial(prepare_workflow, aligner="hisat2")),
    "hisat2": ("HISAT2 alone, to /dev/null", prepare_hisat2),
    "hisat2-tuned": (
        "HISAT2 alone, one core per sample, no temporary splice sites",
        partial(prepare_hisat2, tuned=True),
    ),
    "htseq": ("HISAT2, samtools sort, htseq-count, edgeR", prepare_htseq_pipeline),
    "star": ("fastp, STAR (gene counts, no BAM), DESeq2", prepare_star_pipeline),
    "dry-run": (f"Dry run for {_DRY_RUN_SAMPLES:,} samples", prepare_dry_run),
}
