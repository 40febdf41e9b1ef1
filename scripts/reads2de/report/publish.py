"""Writing results and their report into an output directory, without losing a user's file."""

from collections.abc import Collection
from pathlib import Path

from reads2de.analysis.results import (
    FORMAT_1_OPTIONAL_TABLES,
    AnalysisResults,
    list_required_tables,
)
from reads2de.core.files import read_json
from reads2de.core.output_directory import MANIFEST_NAME, read_manifest, replace_outputs
lazy from reads2de.report.page import write_report
lazy from reads2de.report.workbook import write_workbook

_REPORT_FILES = ("results.xlsx", "report.html", "methods.txt")


def write_report_files(results: AnalysisResults, directory: Path) -> None:
    write_report(results, directory)
    write_workbook(results, directory / "results.xlsx")


def publish_results(
    results: AnalysisResults, directory: Path, report: bool = True, inputs: Collection[Path] = ()
) -> None:
    """Replace the results in `directory`, whose lock the caller must hold."""
    manifest = directory / MANIFEST_NAME
    untracked = [] if read_manifest(manifest) else _list_untracked_results(directory)
    with replace_outputs(manifest, inputs, displaced=untracked) as staging:
        results.write(staging)
        if report:
            write_report_files(results, staging)


def _list_untracked_results(directory: Path) -> list[str]:
    """List earlier results that have no checksums, so that none remains among the new results."""
    try:
        summary = read_json(directory / "summary.json")
        names = [
            *list_required_tables(summary["methods"]),
            *summary.get("tables", FORMAT_1_OPTIONAL_TABLES),
        ]
    except OSError, ValueError, LookupError, TypeError:
        return []
    figures = [
        f"figures/{path.name}"
        for suffix in ("svg", "pdf")
        for path in directory.glob(f"figures/*.{suffix}")
    ]
    return [*names, *_REPORT_FILES, *figures]
