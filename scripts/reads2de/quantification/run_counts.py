"""The stored result of one sequencing run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.serialization import load_object, save_object
from reads2de.core.strandedness import STRANDEDNESS_VALUES, StrandBias, Strandedness
from reads2de.counting.categories import Category


@dataclass(frozen=True)
class AbundanceEstimates:
    """A transcript quantifier's result, which holds under one strandedness only."""

    values: FloatArray  # (count, TPM, average effective transcript length) x genes
    strandedness: Strandedness
    strand_bias: StrandBias


@dataclass(frozen=True, kw_only=True)
class RunCounts:
    gene_counts: IntArray  # STRANDEDNESS_VALUES x genes
    unassigned_counts: IntArray  # STRANDEDNESS_VALUES x Category
    layout: str  # "single" or "paired"; for a BAM file also "mixed"
    read_metrics: dict[str, Any] = field(default_factory=dict)  # quality.tsv's columns on FASTQ
    versions: dict[str, str] = field(default_factory=dict)
    abundance: AbundanceEstimates | None = None

    @property
    def fragment_count(self) -> int:
        return int(self.gene_counts[0].sum() + self.unassigned_counts[0].sum())

    @property
    def strand_bias(self) -> StrandBias:
        if self.abundance:
            return self.abundance.strand_bias
        return StrandBias.from_no_feature(self.unassigned_counts[:, Category.NO_FEATURE])

    def count_by_category(self, strandedness: Strandedness) -> dict[str, int]:
        """Return the fragments that are aligned, assigned, and in each unassigned category."""
        row = STRANDEDNESS_VALUES.index(strandedness)
        unassigned = self.unassigned_counts[row].tolist()
        return {
            "aligned": self.fragment_count - unassigned[Category.NOT_ALIGNED],
            "assigned": int(self.gene_counts[row].sum()),
            **{category.column: unassigned[category] for category in Category},
        }

    def save(self, path: Path) -> None:
        save_object(self, path)

    @staticmethod
    def load(path: Path) -> RunCounts:
        return cast(RunCounts, load_object(path))
