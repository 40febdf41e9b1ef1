"""Time `read_counts` on per-sample files and on one table of the same counts.

Usage: python benchmarks/read_counts.py [--samples 1000] [--genes 60000]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

from reads2de.inputs.counts import read_counts
from reads2de.inputs.sheet import convert_sheet_frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--genes", type=int, default=60_000)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    means = rng.lognormal(2, 2.5, args.genes)
    samples = [f"s{number}" for number in range(args.samples)]
    table = pl.DataFrame(
        {
            "gene": [f"ENSG{number:011}" for number in range(args.genes)],
            **{sample: rng.poisson(means) for sample in samples},
        }
    )
    sheet = convert_sheet_frame(pd.DataFrame({"sample": samples, "condition": "a"}))
    with TemporaryDirectory() as directory:
        files_path, table_path = Path(directory, "files"), Path(directory, "counts.tsv")
        files_path.mkdir()
        table.write_csv(table_path, separator="\t")
        for sample in samples:
            text = table["gene", sample].write_csv(separator="\t", include_header=False)
            (files_path / f"{sample}.txt").write_text(text + "__no_feature\t9\n__ambiguous\t9\n")
        for name, path in (("htseq-count files", files_path), ("one table", table_path)):
            start, cpu_start = time.perf_counter(), time.process_time()
            counts = read_counts(path, sheet).counts
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            assert np.array_equal(counts, table.drop("gene").to_numpy())
            print(f"{name}: {seconds:.1f} s, {cpu_seconds:.1f} CPU seconds")


if __name__ == "__main__":
    main()
