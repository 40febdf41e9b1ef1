"""Compare the methods `edger` and `deseq2` with plain R sessions on public studies.

Usage: python benchmarks/report/bioconductor.py DATA/counts
"""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd

import reads2de

SESSION = Path(__file__).parents[2] / "tests/stats/manual_session.R"
# The R formula, the settings of reads2de, and its name for the formula's last term.
STUDIES = {
    "airway": ("~ subject + condition", {"control": "untreated"}, "dex"),
    "pasilla": ("~ batch + condition", {"control": "untreated"}, "treated"),
    "fission": (
        "~ strain * minute",
        {"formula": "~ strain * minute", "categorical": ["minute"]},
        "strain:minute",
    ),
}

print("| Study | Package | Genes | Only in one | Largest difference in p |\n|---|---|--:|--:|--:|")
for study, (formula, settings, term) in STUDIES.items():
    files = [Path(sys.argv[1], study, name) for name in ("counts.tsv.gz", "samples.tsv")]
    results = reads2de.analyze(*files, methods=["edger", "deseq2"], **settings)
    for package in ("edgeR", "DESeq2"):
        output = subprocess.check_output(["Rscript", SESSION, package, *files, formula], text=True)
        expected = pd.read_csv(io.StringIO(output), sep="\t")["term_p_value"].dropna()
        table = results.de[package.lower()].set_index("gene")
        errors = (table["p_value"][table["condition"] == term].dropna() - expected).abs()
        cells = f"{len(expected):,} | {errors.isna().sum()} | {errors.max():.0e}"
        print(f"| {study} | {package} | {cells} |", flush=True)
