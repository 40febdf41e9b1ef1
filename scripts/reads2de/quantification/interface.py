"""The protocol that a quantifier's module implements, and the values that it exchanges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from reads2de.core.citations import MethodsText
from reads2de.core.errors import InputError
from reads2de.core.strandedness import Strandedness

if TYPE_CHECKING:
    from reads2de.counting.runs import StrandCounts
    from reads2de.quantification.batch import ReadBatch
    from reads2de.quantification.run_counts import AbundanceEstimates

# Memory for reading, trimming and counting, in addition to the quantifier's own.
PIPELINE_MEMORY_MB = 500


@dataclass(frozen=True, kw_only=True)
class IndexJob:
    directory: Path  # empty; the index is written here
    genome: Path  # FASTA, possibly compressed
    annotation: Path  # the directory that `prepare_annotation` wrote
    threads: int
    star_index_bases: int | None


@dataclass(frozen=True, kw_only=True)
class RunJob:
    directory: Path  # temporary working directory
    index: Path
    annotation: Path
    paired: bool
    threads: int
    counter: str = "reads2de"
    bam: Path | None = None  # where to write the sorted and indexed alignments
    strandedness: Strandedness | None = None  # the sheet's; unused by genome aligners


@dataclass(frozen=True)
class Quantification:
    counts: StrandCounts  # every input fragment exactly once in each row
    logs: dict[str, Path] = field(default_factory=dict)  # reports for MultiQC, by file name suffix
    abundance: AbundanceEstimates | None = (
        None  # from a quantifier that does not align to the genome
    )


@dataclass(frozen=True)
class TimeLimit:
    """The CPU minutes that a job requests from a cluster, with a margin for slow machines."""

    index: float = 300  # per Gb of genome
    run: float = 200  # per GB of compressed reads


class Quantifier(Protocol):
    """Turns one sequencing run's reads into gene counts. Importing its module must be cheap."""

    title: str
    environment: str | None  # conda environment file in envs/
    indexes_annotation: bool  # whether the index depends on the annotation
    aligns_to_genome: bool  # if not, there is no BAM file, and counts hold under one strandedness
    time_limit: TimeLimit

    def describe_method(
        self, settings: Mapping[str, Any], versions: Mapping[str, str], genome: str, annotation: str
    ) -> MethodsText:
        """Return the methods sentences; `genome` and `annotation` are display names."""

    def is_installed(self) -> bool: ...

    def get_version(self) -> str: ...

    def estimate_index_memory_mb(self, genome_bases: int) -> int: ...

    def estimate_run_memory_mb(self, genome_bases: int, threads: int) -> int: ...

    def estimate_index_disk_mb(self, genome_bases: int) -> int: ...

    def validate_index(self, index: Path) -> None:
        """Raise InputError if `index` is incomplete or incompatible."""

    def read_index_contigs(self, index: Path) -> list[str]: ...

    def build_index(self, job: IndexJob) -> None: ...

    def quantify(self, batches: Iterable[ReadBatch], job: RunJob) -> Quantification: ...


class InvalidIndexError(InputError):
    def __init__(self, title: str, index: Path, reason: str) -> None:
        super().__init__(
            f"The {title} index {index} {reason}. "
            "Remove `index` from the config to have one built from the genome."
        )
