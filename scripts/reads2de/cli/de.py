"""reads2de de: from a count table to results, without Snakemake."""

import argparse
import logging
import sys
from pathlib import Path

from reads2de.cli.options import add_config_options, get_config_values
from reads2de.config.model import Settings
lazy from reads2de.analysis.run_summary import format_run_summary
lazy from reads2de.api import analyze_to_directory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--counts",
        required=True,
        type=Path,
        metavar="FILE",
        help="a count table, or a directory of per-sample files",
    )
    add_config_options(parser, ["samples", *Settings.model_fields])
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="the results directory"
    )
    parser.add_argument("--no-report", action="store_true", help="write the tables only")


def run(args: argparse.Namespace) -> None:
    if not sys.stderr.isatty():
        logging.getLogger("reads2de.progress").setLevel(logging.WARNING)
    settings = get_config_values(args, Settings.model_fields)
    has_report = not args.no_report
    results = analyze_to_directory(
        args.counts, args.samples, args.out, report=has_report, **settings
    )
    print(format_run_summary(results.summary, args.out, has_report))
