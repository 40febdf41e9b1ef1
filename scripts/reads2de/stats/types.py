"""The inputs and results of a test method."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.design import Design

# What a method's dispersion step passes to its test, as named arrays.
type Dispersions = dict[str, FloatArray]


@dataclass(frozen=True)
class Experiment:
    counts: IntArray  # genes x samples, raw
    size_factors: FloatArray
    design: Design
    offsets: FloatArray | None = None  # genes x samples: factors for GC content and length

    def get_size_factors(self, genes: slice | IntArray) -> FloatArray:
        """Return the size factors, as genes x samples if they differ between `genes`."""
        return self.size_factors * (1 if self.offsets is None else self.offsets[genes])

    @cached_property
    def normalized_means(self) -> FloatArray:
        return np.einsum("gj,j->g", self.counts, 1 / self.size_factors) / len(self.size_factors)

    @cached_property
    def abundances(self) -> FloatArray:
        """The normalized means, with each gene's largest count capped in case it is an outlier."""
        sample_count = len(self.size_factors)
        largest = (self.counts / self.size_factors).max(axis=1)
        remainder = self.normalized_means * sample_count - largest
        cap = 5 + 5 * remainder / (sample_count - 1)
        return (remainder + np.minimum(largest, cap)) / sample_count


@dataclass(frozen=True)
class TestOptions:
    dispersion: str = "edger"
    comparisons: tuple[tuple[str, str], ...] = ()  # (condition, versus); default: the control
    pattern_genes: int | None = None
    latent_factors: bool = True
    control_genes: tuple[str, ...] = ()


class ContrastDiagnostics(TypedDict, total=False):
    """What the default test estimates for one contrast. docs/methods.md defines the keys."""

    pattern_share: float
    pattern_weight: float
    latent_factors: int
    shared_noise: float
    widespread: bool
    subject_correlation: float  # in a mixed design; see docs/designs.md
    normalization_shift: float
    wild_counts: int


class PairDiagnostics(ContrastDiagnostics, total=False):
    """The estimates of one pairwise comparison. docs/methods-sseq.md defines the keys."""

    condition: str
    versus: str
    target: float
    shrinkage: float
    curve: dict[str, list[float]]


class Diagnostics(ContrastDiagnostics, total=False):
    """A method's entry under `methods` in summary.json. docs/methods.md defines the keys."""

    u: dict[str, float]
    rho: list[float]
    comparisons: list[PairDiagnostics]
    notes: list[str]
    versions: dict[str, str]  # of external packages
    significant: int


@dataclass(frozen=True)
class ContrastResult:
    """The test of a contrast with k rows. Arrays have a row for each gene."""

    estimates: FloatArray  # genes x k, natural logs, net of latent factors
    standard_errors: FloatArray
    p_values: FloatArray
    plain_p_values: FloatArray  # without the shared pattern
    df: FloatArray  # of the moderated variance
    is_outlier: BoolArray  # the other fields are those without the gene's most extreme count
    pattern: FloatArray  # k values: the estimates of a gene that follows the shared pattern
    diagnostics: ContrastDiagnostics


@dataclass(frozen=True)
class TestResult:
    genes: IntArray  # for each row of the table, its row in `Experiment.counts`
    columns: dict[str, Any]
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
