"""The reads2de command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from reads2de import __version__
from reads2de.core.errors import ExpectedError

COMMANDS = {
    "demo": "simulate a small study and run the whole workflow on it",
    "init": "set up a study from a sample sheet, with reads or counts",
    "geo": "set up a study from a GEO series",
    "check": "validate a study without running it",
    "run": "run a study, locally or on a cluster",
    "de": "analyse a count table in one process",
    "count": "count alignments per gene; takes htseq-count's options",
}


def main(argv: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="reads2de", description="From reads or counts to differential expression results."
    )
    parser.add_argument("--version", action="version", version=f"reads2de {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, description in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=description, description=description)
        if tokens[:1] == [name]:  # import only the selected command
            command = importlib.import_module(f"reads2de.cli.{name}")
            command.add_arguments(subparser)
    if tokens[:1] == ["run"] and "--" in tokens:
        separator = tokens.index("--")
        args = parser.parse_args(tokens[:separator])
        args.snakemake_args = tokens[separator + 1 :]
    else:
        args = parser.parse_args(tokens)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("reads2de").setLevel(logging.INFO)
    try:
        return command.run(args) or 0
    except (ExpectedError, OSError) as error:
        print(f"reads2de: error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        print("reads2de: interrupted", file=sys.stderr)
        return 1
