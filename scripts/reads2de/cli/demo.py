"""reads2de demo: run the workflow on simulated reads of known origin."""

import argparse
from pathlib import Path

from reads2de.cli.options import add_cores_option
lazy from reads2de.study.demo import create_demo, format_recovery
lazy from reads2de.workflow.runner import run_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        nargs="?",
        default=Path("demo"),
        type=Path,
        metavar="DIR",
        help="a new or empty directory (default: demo)",
    )
    add_cores_option(parser)


def run(arguments: argparse.Namespace) -> None:
    create_demo(arguments.directory)
    run_study(arguments.directory, arguments.cores)
    print(format_recovery(arguments.directory))
