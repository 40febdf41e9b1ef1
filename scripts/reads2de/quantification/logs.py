"""A run's logs, named and formatted for MultiQC."""

import re
from collections.abc import Mapping
from pathlib import Path

from reads2de.core.files import write_json, write_text
from reads2de.quantification.run_counts import RunCounts


def write_logs(directory: Path, name: str, logs: Mapping[str, Path], counts: RunCounts) -> None:
    """Copy each of `logs` to `name`.SUFFIX, where SUFFIX is its key, and write the read metrics."""
    stem = re.sub(r"[^\w.+-]|^[.-]", "_", name)
    for suffix, path in logs.items():
        write_text(directory / f"{stem}.{suffix}", path.read_text(encoding="utf-8"))
    aligned_fraction = counts.count_by_category("no")["aligned"] / counts.fragment_count
    row = {
        "fragments": counts.fragment_count,
        "aligned_share": round(aligned_fraction, 4),
        **counts.read_metrics,
    }
    table = {
        "id": "reads2de_reads",
        "section_name": "Reads",
        "description": "Quality of the reads before trimming, and the fraction that aligned.",
        "plot_type": "table",
        "pconfig": {"id": "reads2de_reads_table", "title": "reads2de: reads"},
        "headers": {key: {"format": "{:.3f}"} for key in row if key.endswith("_share")},
        "data": {stem: row},
    }
    write_json(directory / f"{stem}.reads_mqc.json", table)
