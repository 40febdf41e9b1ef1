"""Time `reads2de count` against htseq-count and featureCounts, and print Markdown tables."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from reads2de.core.files import compute_checksum
from reads2de.counting.htseq import HTSEQ_COUNT

READS2DE_COUNT = (sys.executable, "-m", "reads2de", "count")
ORDERS = {"name": "Name-grouped", "pos": "Position-sorted"}
SMALL_PAIRS, SMALL_GENES, SMALL_REPEATS = 1000, 100, 9


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str  # its checksum


def generate_data(work: Path, pairs: int, genes: int) -> Path:
    directory = work / f"{pairs}-pairs-{genes}-genes"
    if not (directory / "pos.bam").exists():
        print(f"Making {directory}", file=sys.stderr)
        # In a process of its own, since a child's peak memory starts from its parent's.
        simulate = Path(__file__).with_name("simulate_alignments.py")
        subprocess.run([sys.executable, simulate, directory, str(pairs), str(genes)], check=True)
    for path in directory.iterdir():
        compute_checksum(path, "md5")  # every program reads from the page cache
    return directory


def time_command(command: list[str | Path], cores: list[int], cache: str) -> Timing:
    with TemporaryDirectory() as temporary_directory:
        output, messages = (
            Path(temporary_directory, "output"),
            Path(temporary_directory, "messages"),
        )
        with output.open("wb") as stdout, messages.open("wb") as stderr:
            start = time.perf_counter()
            process = subprocess.Popen(
                ["taskset", "-c", ",".join(map(str, cores)), *command],
                stdout=stdout,
                stderr=stderr,
                cwd=temporary_directory,
                env=os.environ | {"READS2DE_CACHE": cache},
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{command} failed:\n{messages.read_text()}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Timing(seconds, cpu_seconds, usage.ru_maxrss / 1024, compute_checksum(output))


def select_median(timings: list[Timing]) -> Timing:
    middle = statistics.median_low(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == middle)


def build_htseq_arguments(directory: Path, order: str) -> list[str | Path]:
    return ["-q", "-s", "no", "-r", order, directory / f"{order}.bam", directory / "genes.gtf"]


def build_featurecounts_command(directory: Path, order: str, threads: int) -> list[str | Path]:
    options = ["-p", "--countReadPairs", "-Q", "10", "-T", str(threads), "-o", "counts"]
    return ["featureCounts", *options, "-a", directory / "genes.gtf", directory / f"{order}.bam"]


def time_order(
    directory: Path, order: str, cores: list[int], repeats: int, peers: dict[str, list[str | Path]]
) -> dict[tuple[str, int], Timing]:
    """Time our cold run, then the medians of interleaved warm runs."""
    reads2de_command = [
        *READS2DE_COUNT,
        "-n",
        str(len(cores)),
        *build_htseq_arguments(directory, order),
    ]
    with TemporaryDirectory() as cache:
        cold = time_command(reads2de_command, cores, cache)
        commands = {"reads2de, warm": reads2de_command, **peers}
        rounds = [
            [time_command(item, cores, cache) for item in commands.values()] for _ in range(repeats)
        ]
    medians = map(select_median, map(list, zip(*rounds, strict=True)))
    timings = {"reads2de, cold": cold, **dict(zip(commands, medians, strict=True))}
    return {(program, len(cores)): timing for program, timing in timings.items()}


def print_table(title: str, timings: dict[tuple[str, int], Timing]) -> None:
    tables = {item.output for (program, _), item in timings.items() if program != "featureCounts"}
    if len(tables) > 1:
        sys.exit(f"{title}: the count tables differ.")
    print(f"| {title} | Threads | Wall, s | CPU, s | Peak MB | Wall / reads2de warm |")
    print("|---|--:|--:|--:|--:|--:|")
    for (program, threads), item in sorted(timings.items(), key=lambda item: item[0][1]):
        ratio = item.seconds / timings["reads2de, warm", threads].seconds
        print(
            f"| {program} | {threads} | {item.seconds:.2f} | {item.cpu_seconds:.2f} "
            f"| {item.megabytes:.0f} | {ratio:.1f} |"
        )
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where the data are made and kept")
    parser.add_argument("--pairs", type=int, default=10_000_000)
    parser.add_argument("--genes", type=int, default=60_000)
    parser.add_argument("--repeats", type=int, default=3, help="of the fast programs' runs")
    parser.add_argument(
        "--htseq",
        choices=("apart", "together", "skip"),
        default="apart",
        help="how to do htseq-count's two long runs; together gives each a core at the same time",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="only the name-grouped file against featureCounts, once, on two threads",
    )
    arguments = parser.parse_args()
    cores, work = sorted(os.sched_getaffinity(0))[:2], arguments.work.absolute()
    if arguments.quick:
        large = generate_data(work, arguments.pairs, arguments.genes)
        peer = {"featureCounts": build_featurecounts_command(large, "name", len(cores))}
        print_table(f"{arguments.pairs:,} pairs", time_order(large, "name", cores, 1, peer))
        return

    small = generate_data(work, SMALL_PAIRS, SMALL_GENES)
    peer = {"htseq-count": [*HTSEQ_COUNT, *build_htseq_arguments(small, "name")]}
    timings = time_order(small, "name", cores[:1], SMALL_REPEATS, peer)
    print_table(f"{SMALL_PAIRS:,} pairs, {SMALL_GENES} genes", timings)

    large = generate_data(work, arguments.pairs, arguments.genes)
    results: dict[str, dict[tuple[str, int], Timing]] = {order: {} for order in ORDERS}
    for order in ORDERS:
        for threads in range(1, len(cores) + 1):
            command = build_featurecounts_command(large, order, threads)
            peer = {"featureCounts": command} if shutil.which("featureCounts") else {}
            results[order] |= time_order(large, order, cores[:threads], arguments.repeats, peer)

    def time_htseq(order: str, core: int) -> None:
        command = [*HTSEQ_COUNT, *build_htseq_arguments(large, order)]
        results[order]["htseq-count", 1] = time_command(command, [core], "")

    if arguments.htseq != "skip":
        with ThreadPoolExecutor(len(cores) if arguments.htseq == "together" else 1) as pool:
            list(pool.map(time_htseq, ORDERS, (cores[0], cores[-1])))
    for order, title in ORDERS.items():
        print_table(f"{title}, {arguments.pairs:,} pairs", results[order])


if __name__ == "__main__":
    main()
