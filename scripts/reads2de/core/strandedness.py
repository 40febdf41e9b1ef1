"""Library strandedness: its values, and its inference from counts under all three."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from reads2de.core.formatting import format_values

type Strandedness = Literal["no", "yes", "reverse"]

# htseq-count's values of --stranded, in the order of STAR's columns and of our count arrays.
STRANDEDNESS_LABELS: dict[Strandedness, str] = {
    "no": "unstranded",
    "yes": "forward-stranded",
    "reverse": "reverse-stranded",
}
STRANDEDNESS_VALUES = tuple(STRANDEDNESS_LABELS)

_MAX_UNSTRANDED_FRACTION = 0.8
_MIN_STRANDED_FRACTION = 0.65
_Z_SCORE = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StrandBias:
    """Counts of fragments that overlap genes on one strand only, by orientation to those genes.

    Fragments in genes that overlap on opposite strands are excluded: they fit either setting, and
    would bias a compact genome's forward fraction toward 0.5.
    """

    forward: int
    reverse: int

    @classmethod
    def from_no_feature(cls, counts: Iterable[float]) -> Self:
        """`counts` holds the no-feature count under each of STRANDEDNESS_VALUES."""
        unstranded, forward, reverse = map(int, counts)
        return cls(forward=max(reverse - unstranded, 0), reverse=max(forward - unstranded, 0))

    @property
    def forward_fraction(self) -> float:
        total = self.forward + self.reverse
        return self.forward / total if total else math.nan

    def get_plausible_values(self) -> set[Strandedness]:
        """Return the values whose range of forward fractions meets the confidence interval."""
        low, high = self._compute_wilson_interval()
        is_plausible: dict[Strandedness, bool] = {
            "no": low < _MAX_UNSTRANDED_FRACTION and high > 1 - _MAX_UNSTRANDED_FRACTION,
            "yes": high > _MIN_STRANDED_FRACTION,
            "reverse": low < 1 - _MIN_STRANDED_FRACTION,
        }
        return {value for value in is_plausible if is_plausible[value]}

    def infer_value(self) -> Strandedness:
        """Default to unstranded counting, which discards no fragment."""
        low, high = self._compute_wilson_interval()
        if self.forward_fraction >= _MAX_UNSTRANDED_FRACTION and low > 0.5:
            return "yes"
        if self.forward_fraction <= 1 - _MAX_UNSTRANDED_FRACTION and high < 0.5:
            return "reverse"
        return "no"

    def describe_conflict(self, stated: Strandedness | None) -> str | None:
        """Return an error message if the evidence excludes the sample sheet's value."""
        if stated is None or stated in self.get_plausible_values():
            return None
        return (
            f"the sheet calls it {STRANDEDNESS_LABELS[stated]}, but its reads look "
            f"{STRANDEDNESS_LABELS[self.infer_value()]} ({self.forward_fraction:.0%} are on their "
            "gene's strand). Correct or empty its `strandedness`"
        )

    def _compute_wilson_interval(self) -> tuple[float, float]:
        total, z = self.forward + self.reverse, _Z_SCORE
        center = self.forward + z**2 / 2
        margin = z * math.sqrt(self.forward * self.reverse / max(total, 1) + z**2 / 4)
        return (center - margin) / (total + z**2), (center + margin) / (total + z**2)


def select_strandedness(
    biases: Sequence[StrandBias],
    samples: Sequence[str],
    stated: Sequence[Strandedness | None],
) -> list[tuple[Strandedness, str]]:
    """Return each run's strandedness and its source; the arguments have one item per run.

    An ambiguous run takes the majority value of its sample's unambiguous runs, else the study's.
    If any run is unstranded, all are: only unstranded counts include antisense reads, so counts
    under two rules would differ without any change in expression.
    """
    plausible = [run.get_plausible_values() for run in biases]
    unambiguous = [
        (sample, *values)
        for sample, values in zip(samples, plausible, strict=True)
        if len(values) == 1
    ]
    by_sample, by_study = Counter(unambiguous), Counter(value for _, value in unambiguous)

    def select_value(index: int) -> tuple[Strandedness, str]:
        if sheet_value := stated[index]:
            return sheet_value, "sheet"
        support = {v: (by_sample[samples[index], v], by_study[v]) for v in plausible[index]}
        best = [value for value in support if support[value] == max(support.values())]
        if len(support) > 1 and len(best) == 1:
            return best[0], "other runs"
        return biases[index].infer_value(), "inferred"

    selected = [select_value(index) for index in range(len(biases))]
    unstranded = [samples[index] for index, (value, _) in enumerate(selected) if value == "no"]
    if 0 < len(unstranded) < len(selected):
        log.warning(
            f"The study mixes stranded and unstranded libraries ({format_values(unstranded, 3)}), "
            "so all are counted as unstranded. Library types can differ in other ways too: name "
            "each sample's type in the sheet's `batch` column."
        )
        return [("no", source if value == "no" else "mixed study") for value, source in selected]
    return selected
