"""Create the demo study, and compare its results with the simulated truth."""

from pathlib import Path

from reads2de.analysis.results import AnalysisResults, read_table
from reads2de.analysis.stages.statistics import get_gene_fdr
from reads2de.core.errors import InputError
from reads2de.simulate.demo import write_demo_inputs
from reads2de.study.create import create_study

_MARKER_FILE = ".reads2de-demo"


def create_demo(directory: Path) -> None:
    """Simulate the inputs and write the config, unless `directory` already holds the demo."""
    if directory.exists() and not (directory / _MARKER_FILE).exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty. Specify a new directory: reads2de demo DIR")
    if (directory / "config.yaml").exists():
        return
    print(f"Simulating a genome and reads in {directory}", flush=True)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _MARKER_FILE).touch()
    write_demo_inputs(directory)
    reference = {"genome": "genome.fa", "annotation": "genes.gtf", "aligner": "builtin"}
    create_study(directory, None, {"control": "control", **reference})


def format_recovery(directory: Path) -> str:
    """Format each method's numbers of true and false discoveries."""
    results = AnalysisResults.read(directory / "results")
    truth = read_table(directory / "truth.tsv")
    expected = set(truth["gene"][truth["planted"] == "yes"])
    max_fdr = results.summary["settings"]["fdr"]
    lines = [f"The simulation has {len(expected)} differentially expressed genes:"]
    for method, table in results.de.items():
        called = set(table["gene"][get_gene_fdr(table) <= max_fdr])
        lines.append(
            f"  {method} found {len(called & expected)}, and {len(called - expected)} others"
        )
    return "\n".join(lines)
