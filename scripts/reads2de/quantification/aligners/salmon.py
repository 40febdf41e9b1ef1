"""Salmon, which estimates the abundance of the annotation's transcripts without a genome index."""

import shutil
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain, islice
from os import mkfifo
from pathlib import Path
from typing import Any

import numpy as np

from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.core.files import read_json
from reads2de.core.strandedness import STRANDEDNESS_VALUES, StrandBias, Strandedness
from reads2de.core.subprocesses import (
    SubprocessError,
    SubprocessGroup,
    capture_output,
    run_subprocess,
)
from reads2de.counting.categories import Category
from reads2de.quantification.aligners.common import create_link
from reads2de.quantification.interface import (
    PIPELINE_MEMORY_MB,
    IndexJob,
    InvalidIndexError,
    Quantification,
    RunJob,
    TimeLimit,
)
from reads2de.quantification.run_counts import AbundanceEstimates
lazy from reads2de.annotation.sequences import write_transcript_sequences
lazy from reads2de.counting.runs import StrandCounts
lazy from reads2de.quantification.abundance import read_gene_abundance
lazy from reads2de.quantification.aligners.encoding import encode_fasta
lazy from reads2de.quantification.batch import ReadBatch, make_batch

title = "Salmon"
environment = "salmon.yaml"
indexes_annotation = True
aligns_to_genome = False
time_limit = TimeLimit()

_SALMON = Reference(
    "Patro et al. 2017",
    "Patro R, Duggal G, Love MI, Irizarry RA, Kingsford C (2017). Salmon provides fast and "
    "bias-aware quantification of transcript expression. Nature Methods 14:417-419.",
)
_TXIMPORT = Reference(
    "Soneson et al. 2015",
    "Soneson C, Love MI, Robinson MD (2015). Differential analyses for RNA-seq: transcript-level "
    "estimates improve gene-level inferences. F1000Research 4:1521.",
)
_COMMAND = ("salmon", "--no-version-check")
_INDEX_FILES = ("versionInfo.json", "info.json", "ctable.bin", "mphf.bin", "seq.bin", "refseq.bin")
_LIBRARY_TYPES: dict[Strandedness, str] = {"no": "U", "yes": "SF", "reverse": "SR"}
_STRAND_SAMPLE_BATCHES = 25
# The resource estimates assume at most this many transcript bases; human has about half of it.
_MAX_TRANSCRIPT_BASES = 10**9


def describe_method(
    settings: Mapping[str, Any], versions: Mapping[str, str], genome: str, annotation: str
) -> MethodsText:
    transcripts = f"The transcripts of {annotation}, extracted from {genome},"
    if settings.get("index"):
        transcripts = "Transcripts"
    return build_methods_text(
        t"{transcripts} were quantified with Salmon {versions.get('salmon', '')} ({_SALMON}), "
        t"and summed to the genes of {annotation} as length-scaled TPM counts ({_TXIMPORT})."
    )


def is_installed() -> bool:
    return shutil.which("salmon") is not None


def get_version() -> str:
    return capture_output(title, ["salmon", "--version"]).split()[-1]


def estimate_index_memory_mb(genome_bases: int) -> int:
    return 1000 + round(5e-6 * min(genome_bases, _MAX_TRANSCRIPT_BASES))


def estimate_run_memory_mb(genome_bases: int, threads: int) -> int:
    return PIPELINE_MEMORY_MB + 300 + 100 * threads + estimate_index_disk_mb(genome_bases)


def estimate_index_disk_mb(genome_bases: int) -> int:
    return 20 + round(min(6e-6 * genome_bases, 3e-6 * _MAX_TRANSCRIPT_BASES))


def validate_index(index: Path) -> None:
    files = [index / name for name in _INDEX_FILES]
    if missing := [file.name for file in files if not file.is_file() or not file.stat().st_size]:
        raise InvalidIndexError(title, index, f"is incomplete: it lacks {', '.join(missing)}")


def read_index_contigs(index: Path) -> list[str]:
    return []


def build_index(job: IndexJob) -> None:
    transcripts = job.directory / "transcripts.fa"
    write_transcript_sequences(job.genome, job.annotation, transcripts)
    # By default, all but one of several identical transcripts are dropped, with their genes.
    options = ["-t", transcripts.name, "-i", ".", "-p", str(job.threads), "--keepDuplicates"]
    run_subprocess(title, [*_COMMAND, "index", *options], job.directory)
    transcripts.unlink()


def quantify(batches: Iterable[ReadBatch], job: RunJob) -> Quantification:
    """Infer the strandedness from the first reads, then quantify all reads under it.

    Salmon's own detection takes effect only after 50,000 fragments, so it depends on depth.
    """
    create_link(job.directory, "index", job.index)
    batches = iter(batches)
    head = list(islice(batches, _STRAND_SAMPLE_BATCHES))
    is_empty = not head  # trimming discarded every read
    head = head or [make_batch(["N" * 50], ["N" * 50])]  # Salmon rejects empty input
    _run_salmon(head, job, "no", "sample", "--skipQuant", "--minAssignedFrags", "0")
    formats = read_json(job.directory / "sample" / "lib_format_counts.json")
    bias = StrandBias(*(formats[_get_library_type(job, s)] for s in ("yes", "reverse")))
    strandedness = job.strandedness or bias.infer_value()

    output = job.directory / "quant"
    metadata = output / "aux_info" / "meta_info.json"
    try:
        _run_salmon(chain(head, batches), job, strandedness, output.name, "--minAssignedFrags", "1")
    except SubprocessError:
        # If no fragment maps, Salmon fails after writing zeros, which the sample checks report.
        if not metadata.exists() or read_json(metadata)["num_mapped"]:
            raise

    values, unmapped_count = read_gene_abundance(output / "quant.sf", job.annotation)
    # Rounding the cumulative sum preserves the total.
    gene_counts = np.diff(np.rint(values[0].cumsum()), prepend=0).astype(np.int64)
    unassigned = np.zeros(len(Category), np.int64)
    unassigned[Category.NO_FEATURE] = unmapped_count
    fragment_count = 0 if is_empty else read_json(metadata)["num_processed"]
    unassigned[Category.NOT_ALIGNED] = fragment_count - gene_counts.sum() - unassigned.sum()
    rows = (np.tile(row, (len(STRANDEDNESS_VALUES), 1)) for row in (gene_counts, unassigned))
    return Quantification(
        StrandCounts(*rows),
        {"salmon.log": output / "logs" / "salmon_quant.log"},
        AbundanceEstimates(values, strandedness, bias),
    )


def _get_library_type(job: RunJob, strandedness: Strandedness) -> str:
    return ("I" if job.paired else "") + _LIBRARY_TYPES[strandedness]


def _run_salmon(
    batches: Iterable[ReadBatch], job: RunJob, strandedness: Strandedness, name: str, *options: str
) -> None:
    """Stream each mate to Salmon through a named pipe, with `name` as its output directory."""
    read_options = ("-1", "-2") if job.paired else ("-r",)
    command = [*_COMMAND, "quant", "-i", "index", "-o", name, "-p", str(job.threads)]
    command += ["-l", _get_library_type(job, strandedness), *options]
    command += ["--allowDovetail"]  # mates that extend past each other's start
    with SubprocessGroup(job.directory) as group:
        copies = threading.concurrent_tee(batches, len(read_options))
        for mate, (option, copy) in enumerate(zip(read_options, copies, strict=True), 1):
            pipe = f"{name}_{mate}.fa"
            mkfifo(job.directory / pipe)
            reads = map(partial(encode_fasta, mate=mate), copy)
            group.start(f"cat {mate}", ["sh", "-c", f"exec cat > {pipe}"], reads)
            command += [option, pipe]
        group.start(title, command)
