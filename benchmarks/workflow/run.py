"""Time the workflow, from FASTQ to report, against bare quantifiers and common pipelines."""

import argparse
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

from pipelines import PIPELINES, Task

from study import Study

type Timing = tuple[float, float]  # wall seconds, and CPU seconds of all processes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path, required=True, help="FASTA; yeast in the docs")
    parser.add_argument("--annotation", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps reads and indexes")
    parser.add_argument("--pairs", type=int, default=2_000_000, help="in each of six samples")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--repeats", type=int, default=1, help="rounds over all pipelines")
    parser.add_argument("--prepare", action="store_true", help="set up, and time nothing")
    args = parser.parse_args()

    work = args.work.absolute()
    os.environ.setdefault("READS2DE_CACHE", str(work / "cache"))
    study = Study(work, args.genome.absolute(), args.annotation.absolute(), args.pairs, args.cores)
    study.simulate_reads()
    timings: dict[str, list[Timing]] = {}
    for name in args.only * args.repeats:
        directory = work / "pipelines" / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        task = PIPELINES[name][1](study, directory)
        if not args.prepare:
            wall, cpu = measure_task(task)
            timings.setdefault(name, []).append((wall, cpu))
            print(f"{name}: {wall:.1f} s, {cpu:.1f} s CPU", file=sys.stderr)
    if timings:
        print(
            f"Six samples of {args.pairs:,} pairs, {args.cores} cores.\n\n{format_table(timings)}"
        )


def measure_task(task: Task) -> Timing:
    start, start_cpu = time.perf_counter(), sum(os.times()[:4])
    task()
    return time.perf_counter() - start, sum(os.times()[:4]) - start_cpu


def format_table(timings: dict[str, list[Timing]]) -> str:
    lines = ["| Pipeline | Runs | Wall (s) | CPU (s) |", "|---|--:|--:|--:|"]
    for name, runs in timings.items():
        wall, cpu = statistics.median_low(runs)
        lines.append(f"| {PIPELINES[name][0]} | {len(runs)} | {wall:.1f} | {cpu:.1f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
