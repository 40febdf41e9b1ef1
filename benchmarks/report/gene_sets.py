"""Measure the rank-based gene set test and log_expression.tsv on public studies.

Usage: python benchmarks/report/gene_sets.py DATA/counts {null,peers,speed}
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import reads2de
from reads2de.analysis.enrichment import match_gene_sets
from reads2de.analysis.rankings import list_rankings, run_gene_set_tests
from reads2de.analysis.view import ResultsView
from reads2de.genesets.readers import read_gene_sets

GMT = "airway/go_bp.gmt.gz"
GROUP_SIZES = (3, 5, 10, 34)
LABELING_COUNT = 50  # for each group size
VST_STUDIES = ("airway", "bottomly", "hammer", "mammary", "psoriasis")


def analyze_study(directory: Path, **options: object) -> reads2de.Results:
    sheet = directory / "samples.tsv"
    control = pd.read_csv(sheet, sep="\t", dtype=str)["condition"][0]
    return reads2de.analyze(directory / "counts.tsv.gz", sheet, control, **options)


def analyze_airway(data: Path) -> reads2de.Results:
    symbols = data / "airway/symbols.tsv.gz"
    return analyze_study(data / "airway", symbols=symbols, gene_sets=[data / GMT])


def measure_null(data: Path) -> None:
    """Count the random labelings of unrelated people in which any set is significant."""
    counts = pd.read_csv(data / "pickrell/counts.tsv.gz", sep="\t", index_col=0)
    symbols = pd.read_csv(data / "pickrell/genes.tsv.gz", sep="\t", index_col=0)["symbol"]
    counts = counts[counts.sum(axis=1) > 0]
    counts.index += "|" + symbols.groupby(level=0).first().reindex(counts.index).fillna("")
    rng, membership, records = np.random.default_rng(2026), None, []
    for size in np.repeat(GROUP_SIZES, LABELING_COUNT):
        samples = rng.choice(counts.columns, 2 * size, replace=False)
        sheet = pd.DataFrame({"sample": samples, "condition": np.repeat(["a", "b"], size)})
        results = reads2de.analyze(counts[samples], sheet, "a", methods=["multide"])
        membership = membership or match_gene_sets(
            results, read_gene_sets([data / GMT], None, None)
        )
        table = run_gene_set_tests(ResultsView(results), membership).query("method == 'multide'")
        records.append((size, (table["fdr"] <= 0.05).any(), (table["p_value"] < 0.05).mean()))
    table = pd.DataFrame(records, columns=["group_size", "any_call", "fraction_below_0.05"])
    print(table.groupby("group_size").mean())
    print(f"Labelings with a call: {table['any_call'].sum()} of {len(table)}")


def measure_peers(data: Path) -> None:
    """Compare with limma's camera on airway, and with DESeq2's vst."""
    table = analyze_airway(data).gene_set_tests.query("method == 'multide'").set_index("term")
    print(f"reads2de: {(table['fdr'] <= 0.05).sum()} of {len(table)} sets at FDR 0.05")
    with tempfile.TemporaryDirectory() as name:
        script = Path(__file__).with_suffix(".R").resolve()
        subprocess.run(["Rscript", script, data.resolve(), *VST_STUDIES], cwd=name, check=True)
        for variant in ("default", "estimated"):
            camera = pd.read_csv(Path(name, f"camera-{variant}.tsv"), sep="\t")
            camera["signed"] = np.log(camera["PValue"]) * np.where(
                camera["Direction"] == "Up", -1, 1
            )
            rho = table.join(camera, how="inner").corr("spearman", numeric_only=True)
            print(
                f"camera, {variant} correlation: {(camera['FDR'] <= 0.05).sum()} sets; Spearman "
                f"{rho.at['statistic', 'signed']:.3f}, {rho.at['p_value', 'PValue']:.3f} (p)"
            )
        for study in VST_STUDIES:
            log_values = analyze_study(data / study, methods=["sseq"]).log_expression
            vst = pd.read_csv(Path(name, f"vst-{study}.tsv"), sep="\t").rename(index=str)
            print(f"{study}: lowest correlation with vst {log_values.corrwith(vst).min():.4f}")


def measure_speed(data: Path) -> None:
    results = analyze_airway(data)
    gene_sets, view = read_gene_sets([data / GMT], None, None), ResultsView(results)
    start = time.perf_counter()
    run_gene_set_tests(view, match_gene_sets(results, gene_sets))
    seconds = (time.perf_counter() - start) / len(list_rankings(view))
    print(f"{len(gene_sets.gmt_sets):,} sets: {seconds:.2f} s per comparison")


def main() -> None:
    modes = {"null": measure_null, "peers": measure_peers, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="contains a subdirectory for each study")
    parser.add_argument("mode", choices=modes)
    arguments = parser.parse_args()
    modes[arguments.mode](arguments.data)


if __name__ == "__main__":
    main()
