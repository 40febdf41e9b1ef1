"""Check the first reads of archived runs, before the study is downloaded."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from reads2de.archives.reads import PARALLEL_QUERIES, fetch_first_reads
from reads2de.core.errors import ExpectedError
from reads2de.core.validation import ErrorCollector
from reads2de.quantification.batch import ReadBatch
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.library_checks import check_library_type


def check_archived_runs(accessions: Iterable[str]) -> None:
    """Raise InputError for each run at ENA that holds barcodes or concatenated mates."""
    errors = ErrorCollector()

    def check_run(accession: str) -> None:
        if batch := _fetch_first_batch(accession):
            with errors.collect_errors():
                check_library_type(batch, f"Run {accession}")

    with ThreadPoolExecutor(PARALLEL_QUERIES) as pool:
        list(pool.map(check_run, accessions))
    errors.raise_errors()


def _fetch_first_batch(accession: str) -> ReadBatch | None:
    with TemporaryDirectory(prefix="reads2de-") as directory:
        try:
            if paths := fetch_first_reads(accession, Path(directory)):
                with closing(read_batches(paths)) as batches:
                    return next(batches)
        except ExpectedError:
            pass  # the complete download is verified, and can fall back to SRA
    return None
