"""reads2de check: run only the preflight checks."""

import argparse
from contextlib import chdir
from pathlib import Path

from reads2de.core.errors import InputError
lazy from reads2de.study.preflight.main import run_preflight


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the study directory")
    parser.add_argument(
        "--cluster",
        action="store_true",
        help="the jobs will run elsewhere or under conda: skip this machine's memory and programs",
    )


def run(args: argparse.Namespace) -> None:
    directory = args.directory
    if not (directory / "config.yaml").is_file():
        raise InputError(
            f"{directory} has no config.yaml. Give a directory made by `reads2de init`."
        )
    with chdir(directory):
        study = run_preflight(Path("config.yaml"), local=not args.cluster)
    design = study.analysis.design
    replicate_counts = zip(design.levels, design.replicates, strict=True)
    print("No problem found.")
    print(f"  Samples: {', '.join(f'{level} ({count})' for level, count in replicate_counts)}")
    print(f"  Control: {design.levels[0]}")
    print(f"  Model:   {design.contrast_design.format_model()}")
    print(f"  Tests:   {'; '.join(hypothesis.name for hypothesis in design.hypotheses)}")
    print(f"  Methods: {', '.join(study.analysis.methods)}")
