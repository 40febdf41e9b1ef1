"""Measure the report: time to write it, its size, and the page's response times.

Usage: python benchmarks/report/run.py [--size GENESxSAMPLESxCONDITIONS]... [--repeats N]
Needs playwright, and chromium on PATH.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import reads2de

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.report import launch_chromium, open_report

SIZES = ("1000x9x3", "20000x12x3", "60000x100x13", "20000x1000x3")

# Run in a new process, so that starting Python, the imports and reading the tables all count.
_WRITE_REPORT = "import sys, reads2de; reads2de.Results.read(sys.argv[1]).write_report(sys.argv[1])"

# Milliseconds from a field's input event until the page has rendered and painted the result.
_TIME_INPUT = """async ([id, value]) => {
    const field = document.getElementById(id);
    const start = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame); while (document.body.ariaBusy === "true");
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}"""


def simulate_results(gene_count: int, sample_count: int, condition_count: int) -> reads2de.Results:
    """Nearly every gene is expressed, which is the worst case for the page's size."""
    rng = np.random.default_rng(1)
    condition = np.arange(sample_count) % condition_count
    effects = rng.normal(0, 0.7, (gene_count, condition_count)) * (
        rng.random((gene_count, 1)) < 0.1
    )
    means = np.exp(rng.normal(6, 1.5, (gene_count, 1)) + effects[:, condition])
    samples = [f"sample{index}" for index in range(sample_count)]
    genes = pd.Index([f"ENSG{row:011}|GENE{row}" for row in range(gene_count)], name="gene")
    counts = pd.DataFrame(rng.negative_binomial(10, 10 / (10 + means)), genes, samples)
    sheet = pd.DataFrame({"sample": samples, "condition": [f"c{level}" for level in condition]})
    return reads2de.analyze(counts, sheet, "c0")


def time_page(browser: Any, path: Path, gene_count: int) -> tuple[float, float, float]:
    """Return the seconds to open the page, and the milliseconds of a filter and of a list."""
    page = browser.new_page()
    start = time.perf_counter()
    open_report(page, path)
    open_seconds = time.perf_counter() - start
    page.wait_for_selector("#gene-results")
    filter_ms = page.evaluate(_TIME_INPUT, ["log2fc", "0.5"])
    page.evaluate(_TIME_INPUT, ["log2fc", ""])
    rows = np.linspace(0, gene_count - 1, min(2000, gene_count), dtype=int)
    list_ms = page.evaluate(_TIME_INPUT, ["search", " ".join(f"ENSG{row:011}" for row in rows)])
    page.close()
    return open_seconds, filter_ms, list_ms


def measure_size(browser: Any, size: str, repeats: int) -> list[str]:
    gene_count, sample_count, condition_count = map(int, size.split("x"))
    with tempfile.TemporaryDirectory() as directory:
        simulate_results(gene_count, sample_count, condition_count).write(directory)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", _WRITE_REPORT, directory], check=True)
        write_seconds = time.perf_counter() - start
        path = Path(directory, "report.html")
        timings = [time_page(browser, path, gene_count) for _ in range(repeats)]
        megabytes = path.stat().st_size / 1e6
    open_seconds, filter_ms, list_ms = map(statistics.median, zip(*timings, strict=True))
    return [
        *(f"{count:,}" for count in (gene_count, sample_count, condition_count)),
        *(f"{write_seconds:.1f} s", f"{megabytes:.1f} MB", f"{open_seconds:.1f} s"),
        *(f"{filter_ms:.0f} ms", f"{list_ms:.0f} ms"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", action="append", help="such as 60000x100x13")
    parser.add_argument("--repeats", type=int, default=3, help="of the page's timings")
    args = parser.parse_args()
    print(
        "| Genes | Samples | Conditions | Write page, figures and workbook | Page size | Open "
        "| Filter | List of 2,000 genes |\n" + "|--:" * 8 + "|"
    )
    with launch_chromium() as browser:
        for size in args.size or SIZES:
            print("|", " | ".join(measure_size(browser, size, args.repeats)), "|", flush=True)
        print(
            f"\nWall time on {os.cpu_count()} {platform.machine()} cores: one write, and the "
            f"median of {args.repeats} in Chromium {browser.version}."
        )


if __name__ == "__main__":
    main()
