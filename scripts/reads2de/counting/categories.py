"""The categories of fragments that are assigned to no gene."""

from enum import IntEnum

from reads2de.core.arrays import IntArray


class Category(IntEnum):
    """The value is a column index of `unassigned_counts`."""

    NO_FEATURE = 0
    AMBIGUOUS = 1
    LOW_QUALITY = 2
    NOT_ALIGNED = 3
    NOT_UNIQUE = 4
    MATE_UNALIGNED = 5  # htseq-count reports these as low quality: the unaligned mate has MAPQ 0

    @property
    def column(self) -> str:
        """The category's name in the quality table."""
        return self.name.lower()


# In the order in which htseq-count prints them.
HTSEQ_ROWS = {
    Category.NO_FEATURE: "__no_feature",
    Category.AMBIGUOUS: "__ambiguous",
    Category.LOW_QUALITY: "__too_low_aQual",
    Category.NOT_ALIGNED: "__not_aligned",
    Category.NOT_UNIQUE: "__alignment_not_unique",
}


def convert_to_htseq_rows(unassigned_counts: IntArray) -> IntArray:
    """Return the counts of HTSEQ_ROWS, from an array whose last axis is indexed by Category."""
    counts = unassigned_counts.copy()
    counts[..., Category.LOW_QUALITY] += counts[..., Category.MATE_UNALIGNED]
    return counts[..., list(HTSEQ_ROWS)]
