"""Count tables for the examples of docs/designs.md: `python -m reads2de.simulate.designs DIR`."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

GENES_PER_EFFECT = 50


def cross_factors(**factors: Iterable[Any]) -> pd.DataFrame:
    """Return a sample sheet with one sample for each combination of the levels of `factors`."""
    sheet = pd.DataFrame(product(*factors.values()), columns=list(factors))
    return sheet.assign(sample=[f"s{index}" for index in sheet.index])


def simulate_counts(
    sheet: pd.DataFrame,
    effects: Sequence[Any] = (),
    subjects: Iterable[Any] = (),
    gene_count: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Return Poisson log-normal counts (genes x samples) for `sheet`.

    Each of `effects` is a log2 fold change for each sample, which the next `GENES_PER_EFFECT` genes
    have, with alternating sign. Samples with the same value in `subjects` are correlated.
    """
    random = np.random.default_rng(seed)
    shape = (gene_count, len(sheet))
    log2_changes = np.zeros(shape)
    for index, effect in enumerate(effects):
        rows = slice(index * GENES_PER_EFFECT, (index + 1) * GENES_PER_EFFECT)
        log2_changes[rows] = np.outer((-1) ** np.arange(GENES_PER_EFFECT), effect)
    noise = random.normal(0, 0.15, shape)
    if labels := list(subjects):
        noise += random.normal(0, 0.25, shape)[:, np.unique_inverse(labels).inverse_indices]
    noise *= random.lognormal(0, 0.3, (gene_count, 1))
    means = random.lognormal(5.5, 1.2, (gene_count, 1)) * random.uniform(0.7, 1.4, len(sheet))
    counts = random.poisson(means * 2**log2_changes * np.exp(noise))
    genes = pd.Index([f"g{index}" for index in range(gene_count)], name="gene")
    return pd.DataFrame(counts, genes, sheet["sample"].tolist())


def simulate_factorial() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Genes 0 to 49 respond to the genotype, 50 to 99 to the drug, 100 to 149 to both together."""
    sheet = cross_factors(genotype=["wt", "ko"], treatment=["vehicle", "drug"], replicate="abc")
    is_knockout, is_treated = sheet["genotype"] == "ko", sheet["treatment"] == "drug"
    effects = [2 * is_knockout, 2 * is_treated, 2 * (is_knockout & is_treated)]
    return simulate_counts(sheet, effects), sheet


def simulate_time_course() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Genes 0 to 49 drift, 50 to 99 have a pulse, and 100 to 149 drift in the mutant only."""
    sheet = cross_factors(strain=["wt", "mut"], hour=[0, 1, 2, 4, 6, 8], replicate="ab")
    drift, pulse = sheet["hour"] / 3, 2 * np.sin(np.pi * sheet["hour"] / 8)
    return simulate_counts(sheet, [drift, pulse, drift * (sheet["strain"] == "mut")]), sheet


def simulate_mixed() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Genes 0 to 49 change in lesions, and 50 to 99 in all samples of patients."""
    sheet = cross_factors(condition=["healthy", "nonlesional", "lesional"], subject="12345")
    is_patient = sheet["condition"] != "healthy"
    sheet["subject"] = is_patient.map({True: "patient", False: "donor"}) + sheet["subject"]
    effects = [2 * (sheet["condition"] == "lesional"), 2 * is_patient]
    return simulate_counts(sheet, effects, sheet["subject"]), sheet


def write_examples(directory: Path) -> None:
    """Write counts.tsv and samples.tsv in a new subdirectory of `directory` for each design."""
    for simulate in (simulate_factorial, simulate_time_course, simulate_mixed):
        counts, sheet = simulate()
        target = directory / simulate.__name__.removeprefix("simulate_")
        target.mkdir(parents=True)
        counts.to_csv(target / "counts.tsv", sep="\t")
        sheet.set_index("sample").to_csv(target / "samples.tsv", sep="\t")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    write_examples(parser.parse_args().directory)
