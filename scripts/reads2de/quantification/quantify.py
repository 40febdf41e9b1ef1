"""From one sequencing run's FASTQ or BAM files to its gene counts."""

import importlib.metadata
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy import pysam

from reads2de.core.errors import ToolError
from reads2de.core.strandedness import Strandedness
from reads2de.counting.categories import Category
from reads2de.counting.runs import count_run
from reads2de.quantification.batch import ReadBatch
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.interface import RunJob
from reads2de.quantification.library_checks import check_library_type
from reads2de.quantification.logs import write_logs
from reads2de.quantification.progress import ProgressLogger
from reads2de.quantification.read_quality import ReadQuality
from reads2de.quantification.registry import load_quantifier
from reads2de.quantification.run_counts import RunCounts
from reads2de.quantification.sorting import write_bam_atomically
from reads2de.quantification.trimming import detect_adapter, trim_batch

_ADAPTER_SAMPLE_BATCHES = 12
_MIN_ADAPTER_FRACTION = 0.01
_LAYOUT_SAMPLE_RECORDS = 10_000

log = logging.getLogger(__name__)


def quantify_reads(
    fastq: Sequence[Path],
    *,
    aligner: str,
    index: Path,
    annotation: Path,
    threads: int,
    trim: str,
    counter: str,
    bam: Path | None,
    logs: Path,
    name: str,
    sample: str | None = None,
    check_library: bool = True,
    strandedness: Strandedness | None = None,
) -> RunCounts:
    """Align and count the run `name`, and write its reports to the directory `logs`.

    `bam`, if given, is written sorted, with its index beside it. `sample` labels progress lines.
    `check_library` rejects barcode reads and concatenated mates; it never changes the counts.
    """
    quantifier = load_quantifier(aligner)
    quantifier.validate_index(index)
    with ExitStack() as stack:
        reader = stack.enter_context(closing(read_batches(fastq, threads)))
        reads = _Preprocessor(reader, trim, sample or name)
        if check_library:
            check_library_type(reads.head[0], fastq[0])
        job = RunJob(
            directory=Path(stack.enter_context(TemporaryDirectory(prefix="reads2de-"))),
            index=index,
            annotation=annotation,
            paired=reads.head[0].paired,
            threads=threads,
            counter=counter,
            bam=stack.enter_context(write_bam_atomically(bam)) if bam else None,
            strandedness=strandedness,
        )
        result = quantifier.quantify(reads.process_batches(), job)
        counts = RunCounts(
            gene_counts=result.counts.gene_counts,
            unassigned_counts=result.counts.unassigned_counts,
            layout="paired" if job.paired else "single",
            read_metrics=reads.compute_metrics(),
            abundance=result.abundance,
            versions={aligner: quantifier.get_version(), **_get_counter_version(counter)},
        )
        if counts.fragment_count != reads.output_count or not reads.is_exhausted:
            raise ToolError(
                f"{quantifier.title} was given {reads.output_count:,} fragments, but "
                f"{counts.fragment_count:,} were counted. Its output is incomplete or corrupt, so "
                "the counts are discarded."
            )
        discarded_count = reads.quality.fragment_count - reads.output_count
        counts.unassigned_counts[:, Category.NOT_ALIGNED] += discarded_count
        write_logs(logs, name, result.logs, counts)
    reads.progress.log_completion(counts.fragment_count)
    return counts


class _Preprocessor:
    """Measures and trims a run's reads on their way to the quantifier."""

    def __init__(self, batches: Iterator[ReadBatch], trim: str, label: str) -> None:
        self.head, self._tail = list(islice(batches, _ADAPTER_SAMPLE_BATCHES)), batches
        self.quality, self.progress = ReadQuality(), ProgressLogger(label, self.head[0].paired)
        self.output_count, self.is_exhausted = 0, False
        self._adapter = detect_adapter(self.head)
        has_adapters = self._adapter.fraction >= _MIN_ADAPTER_FRACTION
        self._trims = trim == "always" or (trim == "auto" and has_adapters)

    def process_batches(self) -> Iterator[ReadBatch]:
        kit, fraction = self._adapter.kit, self._adapter.fraction
        if self._trims:
            log.info(f"Trimming {kit} adapters, seen in {fraction:.1%} of the reads.")
        for batch in chain(self.head, self._tail):
            self.quality.add_batch(batch)
            self.progress.log_progress(self.quality.fragment_count, batch.progress)
            if output := trim_batch(batch, kit) if self._trims else batch:
                self.output_count += len(output)
                yield output
        self.is_exhausted = True

    def compute_metrics(self) -> dict[str, Any]:
        adapters = {"adapter_share": round(self._adapter.fraction, 4), "trimmed": self._trims}
        return self.quality.compute_metrics() | adapters


def quantify_bam(
    bam: Path, *, annotation: Path, threads: int, counter: str, genome: Path | None = None
) -> RunCounts:
    counts = count_run(bam, annotation, counter=counter, threads=threads, genome=genome)
    return RunCounts(
        gene_counts=counts.gene_counts,
        unassigned_counts=counts.unassigned_counts,
        layout=_detect_layout(bam),
        versions=_get_counter_version(counter),
    )


def _get_counter_version(counter: str) -> dict[str, str]:
    return {"htseq": importlib.metadata.version("HTSeq")} if counter == "htseq" else {}


def _detect_layout(bam: Path) -> str:
    flags_only: list[Any] = [b"required_fields=0x2"]  # so that CRAM needs no reference
    with (
        bam.open("rb") as stream,
        pysam.AlignmentFile(stream, format_options=flags_only, check_sq=False) as records,
    ):
        paired_flags = {record.is_paired for record in islice(records, _LAYOUT_SAMPLE_RECORDS)}
    return "mixed" if len(paired_flags) == 2 else "paired" if True in paired_flags else "single"
