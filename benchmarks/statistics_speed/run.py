"""Time the statistics beside their peers, one thread each, and print a Markdown table.

Every program gets the same table and applies its own default filter. Times are the best of the
repeats.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

DIRECTORY = Path(__file__).resolve().parent
PUBLIC_DATA = Path(os.environ.get("READS2DE_TEST_DATA", DIRECTORY.parents[2] / "shared" / "data"))
PARTS = ("psoriasis", "airway", "medium", "large", "pairs", "hammer")
PUBLIC_PARTS = ("psoriasis", "airway", "hammer")
THREAD_LIMITS = ("OMP", "OPENBLAS", "NUMBA")
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in THREAD_LIMITS} | {"POLARS_MAX_THREADS": "1"}
NOT_INSTALLED = 3  # the exit status by which peers.R and analysis.py report it

type Command = Sequence[str | Path]


def read_public_study(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    directory = PUBLIC_DATA / "counts" / name
    sheet = pd.read_csv(directory / "samples.tsv", sep="\t", dtype=str)
    sheet = sheet.filter(["sample", "condition", "subject"])  # the peers fit every column
    counts = pd.read_csv(directory / "counts.tsv.gz", sep="\t", index_col=0)[sheet["sample"]]
    return counts, sheet


def simulate_study(genes: int, samples: int, paired: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate four conditions, or two in matched pairs. A tenth of the genes change."""
    rng = np.random.default_rng(1)
    subject, condition = np.divmod(np.arange(samples), 2 if paired else 4)
    base = 60 + rng.lognormal(5, 1.5, genes)
    changes = rng.normal(0, 0.3, (4, genes)) * (rng.random(genes) < 0.1)
    shape = 1 / rng.lognormal(np.log(0.1), 0.6, genes)
    counts = np.empty((samples, genes), dtype=np.int32)
    for sample, level in enumerate(condition):
        if level == 0:
            subject_effects = rng.lognormal(0, 0.4 * paired, genes)
        means = base * subject_effects * np.exp(changes[level]) * rng.lognormal(0, 0.25)
        counts[sample] = rng.poisson(rng.gamma(shape, means / shape))
    sheet = pd.DataFrame({"sample": range(samples), "condition": condition, "subject": subject})
    sheet = sheet.astype(str).radd(["sample", "condition", "subject"])
    table = pd.DataFrame(counts.T, columns=sheet["sample"]).rename(index="gene{}".format)
    return table.rename_axis("gene"), sheet if paired else sheet.drop(columns="subject")


def measure_command(command: Command, directory: Path) -> tuple[float, float, str] | None:
    """Return wall seconds, peak gigabytes and output; None if the program is not installed."""
    start = time.perf_counter()
    # GNU time is small, so the peak that it reports holds none of this process's memory.
    process = subprocess.run(
        ["time", "--format=%M", "--output=peak", *command],
        cwd=directory,
        env=os.environ | ONE_THREAD,
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if process.returncode == NOT_INSTALLED:
        return None
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{process.stderr}")
    return seconds, int((directory / "peak").read_text()) * 1024 / 1e9, process.stdout


def list_commands(
    part: str, control: str, peer_python: str, repeats: int
) -> Iterator[tuple[str, dict[str, Command]]]:
    """Yield what is timed, and each program's command, ours first."""
    analysis_command = [sys.executable, DIRECTORY / "analysis.py"]
    r_script = ["Rscript", DIRECTORY / "peers.R"]
    times = str(repeats)
    if part == "hammer":
        commands = {name: [*analysis_command, name, times] for name in ("sseq", "sseq-2013")}
        yield "analysis", commands | {"sSeq (R)": [*r_script, "sseq", times]}
        return
    full_run = [sys.executable, "-m", "reads2de", "de", "--method", "multide", "--no-report"]
    full_run += ["--counts", "counts.tsv", "--samples", "samples.tsv"]
    full_run += ["--control", control, "--out", "results"]
    if part in ("large", "pairs"):
        yield "process", {"multide": full_run}
        return
    yield (
        "analysis",
        {
            "multide": [*analysis_command, "multide", times],
            "edgeR QL": [*r_script, "edger", times],
            "edgepython": [peer_python, DIRECTORY / "analysis.py", "edgepython", times],
        },
    )
    yield "process", {"multide": full_run, "edgeR QL": [*r_script, "edger", "1"]}


def measure_part(part: str, directory: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    if part in PUBLIC_PARTS:
        counts, sheet = read_public_study(part)
    else:
        samples = 100 if part == "medium" else 1000
        counts, sheet = simulate_study(arguments.genes, samples, paired=part == "pairs")
    counts.to_csv(directory / "counts.tsv", sep="\t")
    sheet.to_csv(directory / "samples.tsv", sep="\t", index=False)
    name = {"medium": "simulated", "large": "simulated", "pairs": "simulated pairs"}.get(part, part)
    study = f"{name}, {len(counts):,} x {len(sheet):,}"
    repeats = arguments.repeats if part in PUBLIC_PARTS else 1
    for scope, commands in list_commands(
        part, sheet["condition"][0], arguments.peer_python, repeats
    ):
        reference_seconds = None
        for program, command in commands.items():
            attempts = [
                measure_command(command, directory)
                for _ in range(repeats if scope == "process" else 1)
            ]
            if not (finished := [attempt for attempt in attempts if attempt]):
                yield [study, scope, program, "not installed", "", ""]
                continue
            wall, peak, output = min(finished)
            seconds = wall if scope == "process" else float(output.split()[-1])
            reference_seconds = reference_seconds or seconds
            yield [
                study,
                scope,
                program,
                f"{seconds:.2f}",
                f"{seconds / reference_seconds:.1f}",
                f"{peak:.2f}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--genes", type=int, default=60_000, help="in the simulated tables")
    parser.add_argument("--repeats", type=int, default=3, help="for the public tables")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with edgepython")
    arguments = parser.parse_args()
    print("| Genes x samples | Timed | Program | Seconds | Times ours | Peak GB |")
    print("|---|---|---|--:|--:|--:|")
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as directory:
            for row in measure_part(part, Path(directory), arguments):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
