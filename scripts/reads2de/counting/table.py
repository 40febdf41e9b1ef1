"""Build htseq-count's table for a list of alignment files."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

lazy from tqdm import tqdm

from reads2de.annotation.features import read_features
from reads2de.annotation.index import FeatureIndex, build_index
from reads2de.core.errors import InputError
from reads2de.core.files import write_text
from reads2de.counting.categories import HTSEQ_ROWS, convert_to_htseq_rows
from reads2de.counting.engine import CountResult, count_alignments, describe_contig_mismatch
from reads2de.counting.options import CountingOptions
from reads2de.counting.source import convert_to_bam, read_chunks

_log = logging.getLogger(__name__)


def build_count_table(
    files: Sequence[str],
    annotation: str,
    options: CountingOptions,
    *,
    types: Sequence[str],
    id_keys: Sequence[str],
    extra_keys: Sequence[str],
    with_contig: bool,
    with_header: bool,
    threads: int,
    quiet: bool,
) -> list[Sequence[str]]:
    """Return the table's rows, after every file has been read to its end."""
    if missing := [name for name in files if name != "-" and not Path(name).exists()]:
        raise InputError(*(f"The alignment file {name} does not exist." for name in missing))
    stranded = options.strandedness != ("no",)
    features = read_features(Path(annotation), types, id_keys, extra_keys, stranded, threads)
    extra_columns = [features.rows.attributes[key] for key in extra_keys]
    extra_columns += [features.rows.contig] * with_contig
    padding = [""] * len(HTSEQ_ROWS)
    columns = [[*features.intervals.feature.labels, *HTSEQ_ROWS.values()]]
    columns += [column.get_labels(features.find_last_rows()) + padding for column in extra_columns]
    index = build_index(features.intervals, Path(annotation))
    del features  # larger than the index
    if not index.feature_count:
        _log.warning(f"Warning: {annotation} has no rows of type {' or '.join(types)}; see -t.")

    header = [[""] * len(columns) + list(files)] if with_header else []
    for name in files:
        result = _count_file(name, index, options, threads, quiet)
        if options.nonunique == "fraction":
            counts = [count or 0 for count in result.counts[0].tolist()]
        else:
            counts = result.counts[0].astype(int).tolist()
        columns.append(
            list(map(str, counts + convert_to_htseq_rows(result.unassigned_counts[0]).tolist()))
        )
    return [*header, *zip(*columns, strict=True)]


def write_table(
    rows: Iterable[Sequence[str]], delimiter: str, output: str | None, append: bool
) -> None:
    text = "\n".join(map(delimiter.join, rows)) + "\n"
    if not output:
        sys.stdout.write(text)
    elif append or Path(output).is_symlink() or Path(output).exists() != Path(output).is_file():
        with Path(output).open("a" if append else "w", encoding="utf-8") as stream:
            stream.write(text)
    else:
        write_text(Path(output), text)


def _count_file(
    file: str, index: FeatureIndex, options: CountingOptions, threads: int, quiet: bool
) -> CountResult:
    name = "Standard input" if file == "-" else file

    def check_contigs(contigs: list[str]) -> None:
        if index.feature_count and (message := describe_contig_mismatch(name, contigs, index)):
            _log.warning(f"Warning: {message}")

    with ExitStack() as stack:
        source = sys.stdin.fileno() if file == "-" else file
        stream = stack.enter_context(open(source, "rb", buffering=0, closefd=file != "-"))
        progress = None
        if sys.stderr.isatty() and not quiet:
            size = os.fstat(stream.fileno()).st_size or None
            bar = tqdm(desc=name, total=size, unit="B", unit_scale=True, leave=False)
            progress = stack.enter_context(bar).update
        chunks = convert_to_bam(read_chunks(stream, name, progress), name, threads)
        result = count_alignments(
            stack.enter_context(closing(chunks)), name, index, options, check_contigs
        )
    _log_pairing_warnings(name, result, options)
    return result


def _log_pairing_warnings(name: str, result: CountResult, options: CountingOptions) -> None:
    if result.missing_mate_count:
        hint = " If the file is sorted by position, pairs were counted twice: use -r pos."
        _log.warning(
            f"Warning: {name}: {result.missing_mate_count:,} records name an aligned mate that "
            f"was not found, and were counted alone.{hint if options.order == 'name' else ''}"
        )
    if result.other_layout_count and result.is_paired:
        _log.warning(
            f"Warning: {name} has {result.other_layout_count:,} single reads among its pairs."
        )
    elif result.other_layout_count:
        _log.warning(
            f"Warning: {name} starts with a single read, so its {result.other_layout_count:,} "
            "paired records were counted as single reads too, as htseq-count does. Split the file "
            "by layout."
        )
