"""reads2de geo: create a study directory from a GEO series."""

import argparse
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from reads2de.cli.options import add_config_options, add_cores_option, get_config_values, map_paths
from reads2de.config.model import Settings, get_flag
from reads2de.config.sections.reads import ReadsConfig
from reads2de.core.errors import InputError
lazy from reads2de.study.create import rebase_source
lazy from reads2de.study.examples import copy_example
lazy from reads2de.study.from_geo import SeriesRequest, create_geo_study
lazy from reads2de.workflow.runner import run_study

# The series gives the organism; the design keys have options of their own here.
_CONFIG_KEYS = [
    key
    for key in Settings.model_fields | ReadsConfig.model_fields
    if key not in ("condition", "control", "organism")
]
_REPEATED_OPTIONS = {
    "condition": ("KEY", "the characteristic whose levels are compared"),
    "subject": ("KEY", "the individual, if each gave several samples"),
    "batch": ("KEY", "a batch to adjust for"),
    "sum_by": ("KEY", "sum the GEO samples that agree in KEY, such as lanes of one library"),
    "select": ("KEY=VALUE", "use only these samples"),
    "drop": ("KEY=VALUE", "leave these samples out"),
}
_REQUEST_OPTIONS = (*_REPEATED_OPTIONS, "control", "title_pattern", "start", "counts", "go")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --condition or --formula, the command shows what varies and writes nothing."
    )
    parser.add_argument("series", metavar="GSE", help="the series, or with --example its name")
    parser.add_argument("directory", type=Path, metavar="DIR", help="the study directory")
    parser.add_argument(
        "--example",
        action="store_true",
        help="set up psoriasis, psoriasis-authors, embryo or embryo-authors",
    )
    parser.add_argument("--run", action="store_true", help="also run the study")
    add_cores_option(parser)
    parser.add_argument("--profile", action="append", metavar="NAME", help="as for reads2de run")

    samples = parser.add_argument_group("samples (options with a KEY can be repeated)")
    for name, (metavar, help_text) in _REPEATED_OPTIONS.items():
        flag = _get_option_flag(name)
        samples.add_argument(flag, action="append", default=[], metavar=metavar, help=help_text)
    samples.add_argument("--control", metavar="LEVEL", help="the condition to compare against")
    samples.add_argument(
        "--title-pattern",
        metavar="REGEX",
        help="its named groups become keys; condition, subject and batch are used as such",
    )

    data = parser.add_argument_group("data")
    data.add_argument("--from", dest="start", choices=("reads", "counts"), help="default: reads")
    data.add_argument("--counts", metavar="NAME", help="`ncbi`, or a supplementary file's name")
    data.add_argument("--go", action="store_true", help="also test Gene Ontology terms")
    add_config_options(parser, _CONFIG_KEYS)


def run(args: argparse.Namespace) -> None:
    directory = args.directory
    options = {name: getattr(args, name) for name in _REQUEST_OPTIONS}
    values = get_config_values(args, _CONFIG_KEYS)
    rebased_values = map_paths(values, partial(rebase_source, directory))
    if args.example:
        if flags := [_get_option_flag(name) for name, value in options.items() if value]:
            raise InputError(
                f"--example cannot be combined with {', '.join(flags)}. Set the example up, then "
                "edit its config.yaml and samples.tsv."
            )
        copy_example(args.series, directory, rebased_values)
    else:
        request = SeriesRequest(accession=args.series, config_values=rebased_values, **options)
        command = _format_command(args, options | values)
        if overview := create_geo_study(directory, request, command):
            print(overview)
            if args.run or args.control:
                raise InputError("--condition is missing, and reads2de does not guess a design.")
            return
    print(f"Set up {directory / 'samples.tsv'} and {directory / 'config.yaml'}.", flush=True)
    if args.run:
        run_study(directory, args.cores, args.profile)
    else:
        print(f"Check them, then:\n  reads2de run {shlex.quote(str(directory))}")


def _format_command(args: argparse.Namespace, options: dict[str, Any]) -> str:
    """Return the command line with `options`, without --control, for the user to extend."""
    argv = ["reads2de", "geo", args.series.strip().upper(), str(args.directory)]
    for name, value in (options | {"control": None}).items():
        for item in filter(None, value if isinstance(value, list) else [value]):
            operands = [] if item is True else item if isinstance(item, list) else [item]
            argv += [_get_option_flag(name), *operands]
    return shlex.join(argv)


def _get_option_flag(name: str) -> str:
    if name in _CONFIG_KEYS:
        return get_flag(name)
    return "--from" if name == "start" else f"--{name.replace('_', '-')}"
