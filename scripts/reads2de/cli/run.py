"""reads2de run: run a study through Snakemake."""

import argparse
import os
from pathlib import Path

from reads2de.cli.options import add_cores_option
from reads2de.workflow.runner import run_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Anything after -- goes to Snakemake, for example: -- --dry-run"
    parser.set_defaults(snakemake_args=[])
    parser.add_argument("directory", type=Path, metavar="DIR", help="the study directory")
    add_cores_option(parser)
    parser.add_argument(
        "--profile",
        action="append",
        metavar="NAME",
        help="local (default), slurm, generic, or a profile of your own; later ones override",
    )
    parser.add_argument("--account", metavar="NAME", help="the cluster account to charge")
    parser.add_argument("--partition", metavar="NAME", help="the cluster partition or queue")


def run(args: argparse.Namespace) -> None:
    for name in ("account", "partition"):
        if value := getattr(args, name):
            os.environ[f"READS2DE_{name.upper()}"] = value
    run_study(args.directory, args.cores, args.profile, args.snakemake_args)
