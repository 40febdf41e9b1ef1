"""The demo study: three conditions of three samples, with simulated DE genes."""

from pathlib import Path

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.simulate.genome import simulate_genome
from reads2de.simulate.reads import Library, write_reads

HOUSEKEEPING = ("ACTB", "GAPDH", "NONO", "PGK1", "PPIH")

_GENE_COUNT = 120
_DE_GENE_COUNT = 18
_MEDIAN_COUNT = 110
_DISPERSION = 0.01
_DOSE_RESPONSE = {"control": 0.0, "low_dose": 0.6, "high_dose": 1.0}  # fraction of the log2 FC
_LIBRARY = Library(read_length=60, fragment_mean=180, fragment_sd=25, strandedness="reverse")
# File suffixes by replicate and run. Every condition has every layout.
_REPLICATE_RUNS: tuple[list[tuple[str, ...]], ...] = (
    [("_1.fastq.gz", "_2.fastq.gz")],
    [(".fastq.gz",)],
    [(".fastq",)],
)
_MULTI_RUN_SAMPLES: dict[str, list[tuple[str, ...]]] = {
    "control_2": [("_lane1.fastq.gz",), ("_lane2.fastq.gz",)]
}


def write_demo_inputs(directory: Path, seed: int = 1) -> None:
    """Write genome.fa, genes.gtf, reads/, samples.tsv and truth.tsv to `directory`."""
    rng = np.random.default_rng(seed)
    (directory / "reads").mkdir(parents=True, exist_ok=True)
    symbols = [*HOUSEKEEPING, *(f"SIM{n + 1}" for n in range(len(HOUSEKEEPING), _GENE_COUNT))]
    genome = simulate_genome(symbols, rng)
    genome.write(directory / "genome.fa", directory / "genes.gtf")
    transcripts = genome.transcripts()
    control_means, log2fc = _simulate_expression(rng)

    sheet = [["sample", "condition", "fastq_1", "fastq_2"]]
    for condition, response in _DOSE_RESPONSE.items():
        for replicate, default_runs in enumerate(_REPLICATE_RUNS, 1):
            sample = f"{condition}_{replicate}"
            runs = _MULTI_RUN_SAMPLES.get(sample, default_runs)
            noise = rng.gamma(1 / _DISPERSION, _DISPERSION, _GENE_COUNT)
            noise[: len(HOUSEKEEPING)] = 1
            means = control_means * 2 ** (response * log2fc) * noise * rng.uniform(0.85, 1.15)
            for suffixes in runs:
                names = [f"reads/{sample}{suffix}" for suffix in suffixes]
                counts = rng.poisson(means / len(runs), _GENE_COUNT)
                write_reads(
                    [directory / name for name in names], transcripts, counts, _LIBRARY, rng
                )
                sheet.append([sample, condition, *names, ""][:4])
    _write_rows(directory / "samples.tsv", sheet)

    treated = list(_DOSE_RESPONSE)[1:]
    truth = [["gene", "planted", *(f"log2fc_{level}" for level in treated)]]
    for gene, gene_log2fc in zip(genome.genes, log2fc, strict=True):
        cells = [f"{_DOSE_RESPONSE[level] * gene_log2fc:.3f}" for level in treated]
        truth.append([gene.identifier, "yes" if gene_log2fc else "no", *cells])
    _write_rows(directory / "truth.tsv", truth)


def _simulate_expression(rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Return each gene's mean count in the control and its log2 fold change at the high dose."""
    control_means = _MEDIAN_COUNT * rng.lognormal(0, 0.55, _GENE_COUNT)
    control_means[: len(HOUSEKEEPING)] = _MEDIAN_COUNT * rng.uniform(2, 4, len(HOUSEKEEPING))
    de_genes = rng.choice(np.arange(len(HOUSEKEEPING), _GENE_COUNT), _DE_GENE_COUNT, replace=False)
    log2fc = np.zeros(_GENE_COUNT)
    log2fc[de_genes] = np.resize([1, -1], _DE_GENE_COUNT) * rng.uniform(1.3, 2.2, _DE_GENE_COUNT)
    # DE genes must pass the count filter in the condition with their lowest mean.
    min_means = _MEDIAN_COUNT * rng.uniform(0.75, 1.1, _DE_GENE_COUNT)
    control_means[de_genes] = min_means * 2 ** np.maximum(-log2fc[de_genes], 0)
    return control_means, log2fc


def _write_rows(path: Path, rows: list[list[str]]) -> None:
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
