"""reads2de init: create a study directory from a sample sheet."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from reads2de.cli.options import add_config_options, get_config_values, map_paths
from reads2de.config.model import Config
lazy from reads2de.inputs.sheet import read_sheet
lazy from reads2de.study.create import (
    create_study,
    rebase_sheet_paths,
    rebase_source,
    select_default_aligner,
)
lazy from reads2de.study.preflight.main import run_preflight


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the study directory")
    add_config_options(parser, Config.model_fields)


def run(args: argparse.Namespace) -> None:
    directory = args.directory
    values = get_config_values(args, Config.model_fields)
    if (args.genome or args.reference or args.index) and not (args.counts or args.aligner):
        values["aligner"] = select_default_aligner(args.index)
    # Validate before writing, so that messages cite the user's own files.
    run_preflight(None, values, local=False)

    sheet_path = Path(values.pop("samples"))
    values = map_paths(values, partial(rebase_source, directory))
    if sheet_path.parent.resolve() == directory.resolve():
        create_study(directory, None, values | {"samples": sheet_path.name})
    else:
        # The copy keeps its columns as they are if the config names the conditions.
        condition = None if args.condition or args.formula else "condition"
        sheet = read_sheet(sheet_path, control=args.control, condition=condition)
        create_study(directory, rebase_sheet_paths(directory, sheet, sheet_path.parent), values)
    print(f"Set up {directory / 'config.yaml'}. Next:")
    print(f"  reads2de run {shlex.quote(str(directory))}")
