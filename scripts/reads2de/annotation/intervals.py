"""Operations on polars frames of half-open intervals, with the columns `start` and `end`."""

from collections.abc import Sequence

import polars as pl


def add_clusters(intervals: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Sort, and number the runs of overlapping or adjacent intervals within groups as `cluster`."""
    intervals = intervals.sort(*by, "start")
    # An offset for each group lets one running maximum serve them all.
    offset = pl.struct(by).rle_id().cast(pl.Int64) * (pl.col("end").max() + 1)
    is_first = pl.col("start") + offset > (pl.col("end") + offset).cum_max().shift(fill_value=-1)
    return intervals.with_columns(cluster=is_first.cum_sum())


def merge_intervals(intervals: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return the union of each group's intervals. Other columns keep their first value."""
    return (
        add_clusters(intervals, by)
        .group_by("cluster", maintain_order=True)
        .agg(pl.exclude("end").first(), pl.col("end").max())
        .select(intervals.columns)
    )


def drop_overlapping(
    candidates: pl.DataFrame, others: pl.DataFrame, by: Sequence[str]
) -> pl.DataFrame:
    """Return the `candidates` that share no base with an interval of `others` in their group."""
    others = merge_intervals(others.select(*by, "start", "end").join(candidates, by, "semi"), by)
    others = others.select(*by, other_start="start", other_end="end").sort("other_start")
    return (
        candidates.with_columns(last=pl.col("end") - 1)
        .sort("last")
        .join_asof(others, left_on="last", right_on="other_start", by=by, check_sortedness=False)
        .filter(pl.col("other_end").fill_null(0) <= pl.col("start"))
        .select(candidates.columns)
    )
