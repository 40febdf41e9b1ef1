"""Counting options, with htseq-count's values and defaults."""

from typing import NamedTuple

from reads2de.core.strandedness import Strandedness

ORDERS = ("name", "pos", "any")
MODES = ("union", "intersection-strict", "intersection-nonempty")
NONUNIQUE_MODES = ("none", "all", "fraction")


class CountingOptions(NamedTuple):
    """The `order` "any" pairs as "name" does, but at any distance and ignoring /1 and /2."""

    strandedness: tuple[Strandedness, ...] = ("yes",)
    mode: str = "union"
    nonunique: str = "none"
    order: str = "name"
    min_quality: int = 10
    score_secondary: bool = False
    score_supplementary: bool = False
    max_pending_reads: int = 30_000_000
