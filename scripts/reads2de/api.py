"""The Python API: `analyze` and `Results`."""

import logging
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de.analysis.finalize import finalize_results
from reads2de.analysis.inputs import prepare_analysis, read_samples, validate_go_settings
from reads2de.analysis.results import AnalysisResults
from reads2de.analysis.stages import list_tasks
from reads2de.analysis.summary import Provenance
from reads2de.config.io import parse_settings
from reads2de.config.model import Source
from reads2de.config.sources import list_analysis_sources, localize_sources
from reads2de.core.cache import describe_files
from reads2de.inputs.counts import convert_count_frame, read_counts
lazy from reads2de.archives.store import fetch_file
lazy from reads2de.core.output_directory import lock_directory
lazy from reads2de.report.publish import publish_results, write_report_files
lazy from reads2de.study.paths import get_download_path

logger = logging.getLogger("reads2de.progress")

type Table = pd.DataFrame | str | PathLike[str]


class Results(AnalysisResults):
    """The tables and the summary of a finished analysis."""

    def write_report(self, folder: Path | str) -> None:
        """Write report.html, its figures and the workbook, over files of the same names."""
        write_report_files(self, Path(folder))


def analyze(counts: Table, samples: Table, control: str | None = None, **options: Any) -> Results:
    """Test a count table for differential expression.

    `counts` has a row per gene and a column per sample; `samples` has `sample` (a column or the
    index) and `condition`. Each is a data frame or a file. `options` are the analysis keys of
    config.yaml, such as `methods=["multide"]`. Invalid input raises `InputError`.
    """
    settings = parse_settings({"control": control, **options})
    validate_go_settings(settings)
    sheet = read_samples(samples if isinstance(samples, pd.DataFrame) else Path(samples), settings)
    analysis = prepare_analysis(sheet.samples, settings)
    analysis.check_installations()
    analysis.warn_unused_settings()
    inputs: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="reads2de-") as download_directory:

        def fetch_source(source: Source) -> Path:
            if isinstance(source, Path):
                return source
            target = download_directory / get_download_path(source)
            inputs.append({**fetch_file(source, None, target, Path(download_directory, "partial"))})
            return target

        local_settings = localize_sources(settings, fetch_source)
        tx2gene = Path(local_settings.tx2gene) if local_settings.tx2gene else None
        logger.info("Reading the counts")
        if isinstance(counts, pd.DataFrame):
            table = convert_count_frame(counts, sheet, tx2gene)
        else:
            table = read_counts(Path(counts), sheet, tx2gene)
        files = [Path(item) for item in (samples, counts) if not isinstance(item, pd.DataFrame)]
        files += [source for source in list_analysis_sources(settings) if isinstance(source, Path)]
        inputs[:0] = describe_files(files)
        values = {"table": table, **analysis.initial_values}
        for task in list_tasks(analysis.methods):
            logger.info("Running %s", task.name)
            values[task.key] = task.run(values, local_settings)
        provenance = Provenance(
            settings=settings.model_dump(mode="json"), versions={}, inputs=inputs
        )
        return Results(**vars(finalize_results(analysis, values, local_settings, provenance)))


def analyze_to_directory(
    counts: Table, samples: Table, output_directory: Path, *, report: bool = True, **options: Any
) -> Results:
    """Run `analyze`, and replace the results in `output_directory` while holding its lock."""
    with lock_directory(output_directory):
        results = analyze(counts, samples, **options)
        inputs = [Path(entry["path"]) for entry in results.summary["inputs"] if "path" in entry]
        logger.info("Writing the results")
        publish_results(results, output_directory, report, inputs)
    return results
