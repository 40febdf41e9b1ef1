"""Merging the runs' counts into one table, and rejecting samples that fail quality thresholds."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.strandedness import (
    STRANDEDNESS_LABELS,
    STRANDEDNESS_VALUES,
    Strandedness,
    select_strandedness,
)
from reads2de.quantification.run_counts import AbundanceEstimates, RunCounts
lazy from reads2de.inputs.sheet import Run
lazy from reads2de.quantification.abundance import compute_length_scaled_counts

_MIN_ALIGNED_FRACTION = 0.10
_MIN_ASSIGNED_FRACTION = 0.05
_MIN_FRACTION_OF_MEDIAN_DEPTH = 0.01
_MIN_COMPARED_GENES = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CollectedCounts:
    counts: pd.DataFrame  # genes x samples
    quality: pd.DataFrame  # a row per run
    versions: dict[str, str]
    lengths: pd.Series | None = None  # effective gene lengths, if the counts are scaled by them


def collect_counts(
    runs: Sequence[tuple[Run, RunCounts]], genes: Sequence[str], accept: Sequence[str]
) -> CollectedCounts:
    """Sum the runs by sample. Raise InputError for failed samples that are not in `accept`."""
    selected = select_strandedness(
        [counts.strand_bias for _, counts in runs],
        [run.sample for run, _ in runs],
        [run.strandedness for run, _ in runs],
    )
    has_unstranded_run = any(c.strand_bias.get_plausible_values() == {"no"} for _, c in runs)
    totals = {run.sample: np.zeros(len(genes), np.int64) for run, _ in runs}
    rows, strand_errors = [], {}
    for (run, counts), (strandedness, source) in zip(runs, selected, strict=True):
        totals[run.sample] += counts.gene_counts[STRANDEDNESS_VALUES.index(strandedness)]
        conflict = counts.strand_bias.describe_conflict(run.strandedness)
        if conflict and not (run.strandedness == "no" and has_unstranded_run):
            strand_errors[run.sample] = f"row {run.row} of {conflict}"
        rows.append(
            {
                "sample": run.sample,
                "run": run.accession or (run.bam or run.fastq[0]).name,
                "layout": counts.layout,
                "fragments": counts.fragment_count,
                **counts.count_by_category(strandedness),
                "strandedness": strandedness,
                "strandedness_source": source,
                "forward_share": round(counts.strand_bias.forward_fraction, 4),
                **counts.read_metrics,
            }
        )
    quality = pd.DataFrame(rows)
    if "trimmed" in quality:
        quality["trimmed"] = quality["trimmed"].map({True: "yes", False: "no"})
    # A wrong strandedness causes a low assigned fraction, so its error takes precedence.
    errors = dict(_find_failed_samples(quality)) | strand_errors
    _reject_samples(errors | dict(_find_copied_runs(runs)), accept)
    _warn_about_failed_runs(quality)
    versions = _merge_versions([counts for _, counts in runs])
    if abundances := [(run, counts.abundance) for run, counts in runs if counts.abundance]:
        _require_applied_strandedness(abundances, list(quality["strandedness"]))
        scaled = compute_length_scaled_counts([(r.sample, a.values) for r, a in abundances], genes)
        return CollectedCounts(scaled.counts.round().astype(int), quality, versions, scaled.lengths)
    return CollectedCounts(pd.DataFrame(totals, pd.Index(genes, name="gene")), quality, versions)


def _require_applied_strandedness(
    runs: Sequence[tuple[Run, AbundanceEstimates]], selected: Sequence[Strandedness]
) -> None:
    errors = [
        f"Row {run.row} (sample {run.sample!r}) was quantified as "
        f"{STRANDEDNESS_LABELS[abundance.strandedness]}, but to be comparable with the other runs "
        f"it must be {STRANDEDNESS_LABELS[value]}. Set its `strandedness` in the sheet to {value}."
        for (run, abundance), value in zip(runs, selected, strict=True)
        if abundance.strandedness != value
    ]
    if errors:
        raise InputError(*errors)


def _find_failed_samples(quality: pd.DataFrame) -> Iterator[tuple[str, str]]:
    sums = quality.groupby("sample", sort=False)[["fragments", "aligned", "assigned"]].sum()
    median = sums["assigned"].median()
    for sample, fragments, aligned, assigned in sums.itertuples():
        if aligned < _MIN_ALIGNED_FRACTION * fragments or not aligned:
            error = (
                f"only {aligned:,} of its {fragments:,} fragments aligned. "
                "Check that the reads are of this genome's organism"
            )
        elif assigned < _MIN_ASSIGNED_FRACTION * fragments:
            error = (
                f"only {assigned:,} of its {fragments:,} fragments were assigned to a gene. "
                "Check that it is RNA-seq, and that the annotation belongs to the genome"
            )
        elif assigned < _MIN_FRACTION_OF_MEDIAN_DEPTH * median:
            error = (
                f"only {assigned:,} fragments were assigned to a gene, against {median:,.0f} in "
                "the median sample. Check that its files are complete"
            )
        else:
            continue
        yield sample, error


def _find_copied_runs(runs: Sequence[tuple[Run, RunCounts]]) -> Iterator[tuple[str, str]]:
    """Find the copies that comparing files misses: resorted, recompressed or downloaded ones."""
    originals: dict[bytes, Run] = {}
    for run, counts in runs:
        if np.count_nonzero(counts.gene_counts[0] > 1) >= _MIN_COMPARED_GENES:
            original = originals.setdefault(counts.gene_counts.tobytes(), run)
            if original.sample != run.sample:
                yield (
                    run.sample,
                    f"row {run.row} has exactly the counts of sample {original.sample!r} in row "
                    f"{original.row}, so it is a copy of those reads. Give the right file",
                )


def _reject_samples(errors: dict[str, str], accept: Sequence[str]) -> None:
    messages = []
    for sample, error in errors.items():
        if sample in accept:
            log.warning(f"Sample {sample!r} is accepted, although {error}.")
        else:
            messages.append(
                f"Sample {sample!r}: {error}. To continue, list it in config.yaml under "
                "`exclude_samples` to omit it, or under `accept_samples` to use it as it is. "
                "Finished alignments are kept."
            )
    if messages:
        raise InputError(*messages)


def _warn_about_failed_runs(quality: pd.DataFrame) -> None:
    is_poor = quality["assigned"] < _MIN_ASSIGNED_FRACTION * quality["fragments"]
    for run in quality[is_poor & quality["sample"].duplicated(keep=False)].itertuples():
        log.warning(f"Run {run.run} adds almost nothing to sample {run.sample!r}.")


def _merge_versions(runs: Sequence[RunCounts]) -> dict[str, str]:
    versions: dict[str, set[str]] = {}
    for counts in runs:
        for tool, version in counts.versions.items():
            versions.setdefault(tool, set()).add(version)
    return {tool: ", ".join(sorted(used)) for tool, used in versions.items()}
