"""The type of summary.json. docs/outputs.md describes each key."""

from typing import Any, NotRequired, TypedDict

from reads2de.annotation.reference import ReferenceRecord
from reads2de.stats.types import Diagnostics

FORMAT_VERSION = 2


class Reference(ReferenceRecord):
    """The sources that were used: a named reference, a path or a URL; and their preparation."""

    genome: str | None  # None without alignment, or with the user's own index
    annotation: str


class Provenance(TypedDict):
    """The part of the summary that only the caller of the analysis knows."""

    settings: dict[str, Any]
    versions: dict[str, str]
    inputs: list[dict[str, Any]]
    reference: NotRequired[Reference]


class GeneTotals(TypedDict):
    total: int
    tested: NotRequired[int]
    kept: int
    switched: int
    switched_significant: int


class ContrastSummary(TypedDict):
    kind: str
    df: int
    description: str
    weights: dict[str, float] | None
    significant: int


class ClusterPoint(TypedDict):
    x: float | str
    series: str


class ClusterSummary(TypedDict):
    source: str
    x: str
    points: dict[str, ClusterPoint]  # by condition, in the order of the x axis


class Reproduction(TypedDict):
    """The agreement of one method with one published comparison, over its significant genes."""

    published: str
    method: str
    comparison: str
    status: str
    is_reversed: bool
    published_count: int
    outcomes: dict[str, int]
    recovered_fraction: float | None
    expected_fraction: float | None
    sign_agreement: float | None
    log2fc_correlation: float | None
    log2fc_slope: float | None
    message: str


class Summary(Provenance):
    """Keys that are not required may be absent, as from results of format 1."""

    format_version: int
    design: dict[str, Any]
    genes: GeneTotals
    normalization: NotRequired[str]
    u: dict[str, float] | None
    skipped: dict[str, str]
    methods: dict[str, Diagnostics]
    contrasts: NotRequired[dict[str, ContrastSummary]]
    clusters: NotRequired[ClusterSummary | None]
    reproduction: NotRequired[list[Reproduction]]
    notes: NotRequired[list[str]]  # sentences on how the counts were read
