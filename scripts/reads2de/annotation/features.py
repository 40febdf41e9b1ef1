"""An annotation as htseq-count reads it: rows of given types, grouped by given attributes."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reads2de.annotation.index import Intervals
from reads2de.annotation.kernels import layout
from reads2de.annotation.rows import Column, Rows, read_rows
from reads2de.core.arrays import IntArray
from reads2de.core.compression import open_input


class Features(NamedTuple):
    intervals: Intervals
    rows: Rows

    def find_last_rows(self) -> IntArray:
        """Return each feature's last row, which supplies its additional attributes."""
        feature = self.intervals.feature
        last = np.zeros(len(feature.labels), np.int64)
        np.maximum.at(last, feature.codes, np.arange(len(feature.codes)))
        return last


def read_features(
    path: Path,
    types: Sequence[str],
    id_keys: Sequence[str],
    extra_keys: Sequence[str],
    stranded: bool,
    threads: int,
) -> Features:
    # htseq-count decides by the file name: in other files, quotation marks are part of a value.
    quoted = path.name.lower().endswith((".gtf", ".gtf.gz", ".gtf.gzip"))
    rows = read_rows(path, types, [*id_keys, *extra_keys], quoted, threads)
    rows.check_quotes()
    rows.check_coordinates()
    for key in id_keys:
        if (absent := rows.attributes[key].codes == layout.ABSENT).any():
            hint = _describe_attributes(path, rows.line[absent.argmax()])
            rows.reject_rows(
                absent,
                f"the row has no attribute {key!r}. Choose another with -i{hint}. A study set up "
                "by `reads2de init` follows GFF3's Parent links to genes.",
            )
    if stranded:
        rows.reject_rows(
            rows.strand == layout.NO_STRAND,
            "the row has no strand, which stranded counting needs. Give it one, or use -s no.",
        )
    feature = rows.attributes[id_keys[0]]
    for key in id_keys[1:]:
        feature = _join_columns(feature, rows.attributes[key])
    return Features(
        Intervals(rows.contig, rows.start, rows.end, rows.strand, _sort_labels(feature)), rows
    )


def _describe_attributes(path: Path, line: int) -> str:
    if not path.is_file():  # a pipe cannot be read again
        return ""
    with open_input(path) as stream:
        attributes = next(islice(stream, line - 1, None), b"").split(b"\t", 8)[-1].decode()
    return "; it has " + ", ".join(re.findall(r"(?:^|;)\s*([^\s=;]+)[\s=]", attributes))


def _sort_labels(column: Column) -> Column:
    """Re-encode `column` so that its labels are unique, all in use and sorted."""
    used = np.flatnonzero(np.bincount(column.codes))
    texts = [column.labels[code] for code in used.tolist()]
    labels = sorted(dict.fromkeys(texts))
    rank = {label: index for index, label in enumerate(labels)}
    codes = np.zeros(len(column.labels), np.int32)
    codes[used] = [rank[text] for text in texts]
    return Column(codes[column.codes], labels)


def _join_columns(left: Column, right: Column) -> Column:
    pairs = left.codes.astype(np.int64) * len(right.labels) + right.codes
    _, rows, codes = np.unique(pairs, return_index=True, return_inverse=True)
    labels = [
        f"{one}:{other}"
        for one, other in zip(left.get_labels(rows), right.get_labels(rows), strict=True)
    ]
    return Column(codes.astype(np.int32), labels)
