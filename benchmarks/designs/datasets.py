"""The benchmark's studies: real tables, real tables with thinned effects, and mixed designs."""

import os
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("READS2DE_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
_CHANGED_FRACTION = 0.1
_SIMULATED_GENE_COUNT = 2000

type Weights = dict[str, float]


@dataclass(frozen=True)
class Dataset:
    counts: pd.DataFrame
    samples: pd.DataFrame
    contrasts: dict[str, list[Weights]]  # for the peers, under the names that reads2de gives them
    settings: dict
    true_log2fc: dict[str, pd.Series] = field(default_factory=dict)

    def write(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.counts.to_csv(directory / "counts.tsv", sep="\t")
        self.samples.to_csv(directory / "samples.tsv", sep="\t", index=False)
        rows = [{"contrast": name, **row} for name, rows in self.contrasts.items() for row in rows]
        weights = pd.DataFrame(rows, columns=["contrast", *self.samples["condition"].unique()])
        weights.fillna(0).to_csv(directory / "contrasts.tsv", sep="\t", index=False)


def read_study(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    samples = pd.read_csv(DATA / "counts" / name / "samples.tsv", sep="\t", dtype=str)
    counts = pd.read_csv(DATA / "counts" / name / "counts.tsv.gz", sep="\t", index_col=0)
    return counts[samples["sample"]].rename(index=str), samples


def load_fission() -> Dataset:
    settings = {"formula": "~ strain * minute", "categorical": ["minute"]}
    return Dataset(*read_study("fission"), {"unused": [{"wt_0min": 1}]}, settings)


def load_mammary() -> Dataset:
    stages = ("pregnant", "lactate")
    contrasts = {
        f"status {stage} vs virgin in celltype {cell}": [
            {f"{cell}_{stage}": 1, f"{cell}_virgin": -1}
        ]
        for cell, stage in product(("basal", "luminal"), stages)
    }
    contrasts["celltype:status"] = [
        {f"luminal_{stage}": 1, "luminal_virgin": -1, f"basal_{stage}": -1, "basal_virgin": 1}
        for stage in stages
    ]
    settings = {"formula": "~ celltype * status", "reference_levels": {"status": "virgin"}}
    return Dataset(*read_study("mammary"), contrasts, settings)


def draw_effects(random: np.random.Generator, genes: pd.Index) -> pd.Series:
    sizes = random.gamma(2, 0.5, len(genes)) * random.choice([-1, 1], len(genes))
    return pd.Series(sizes * (random.random(len(genes)) < _CHANGED_FRACTION), genes)


def thin_study(source: str, replicate_count: int, effects: str, seed: int) -> Dataset:
    """Assign real samples to groups at random, and thin counts binomially to create effects.

    `effects` is "pair" (two groups), "main" (2 x 2, additive) or "interaction" (2 x 2, all three).
    """
    random = np.random.default_rng(seed)
    counts, samples = read_study(source)
    if source.startswith("yeast"):
        is_usable = samples["bad_replicate"].str.lower().isin(["no", "false", "0"])
        samples = samples[is_usable & (samples["condition"] == samples["condition"].iloc[0])]
    cells = list(product((0, 1), (0,) if effects == "pair" else (0, 1)))
    a, b = np.repeat(cells, replicate_count, axis=0).T
    counts = counts[random.choice(samples["sample"], len(a), replace=False)]
    counts = counts[counts.sum(axis=1) > 0]
    truth = {term: draw_effects(random, counts.index) for term in ("a", "b", "a:b")}
    truth["a:b"] *= effects == "interaction"
    columns = {"a": a - 0.5, "b": b - 0.5, "a:b": (a - 0.5) * (b - 0.5)}
    log2_means = sum(np.outer(truth[term], columns[term]) for term in truth)
    counts[:] = random.binomial(counts, 2 ** (log2_means - log2_means.max(axis=1, keepdims=True)))
    samples = pd.DataFrame(
        {"sample": counts.columns, "a": [f"a{i}" for i in a], "b": [f"b{i}" for i in b]}
    )
    samples["condition"] = samples["a"] + samples["b"]
    if effects == "pair":
        contrasts = {"a": [{"a1b0": 1, "a0b0": -1}]}
        return Dataset(counts, samples, contrasts, {"formula": "~ a"}, {"a": truth["a"]})
    contrasts = {
        "a": [{"a1b0": 0.5, "a1b1": 0.5, "a0b0": -0.5, "a0b1": -0.5}],
        "a:b": [{"a1b1": 1, "a1b0": -1, "a0b1": -1, "a0b0": 1}],
    }
    return Dataset(counts, samples, contrasts, {"formula": "~ a * b"}, truth)


def simulate_mixed(layout: str, subject_count: int, correlation: str, seed: int) -> Dataset:
    """Simulate Poisson log-normal counts with a subject effect.

    `layout` is "patients" (two samples a patient, one a healthy donor) or "time" (two genotypes
    at three times). The `correlation` is "constant" (0.5) or "varying" (Beta(1, 1) over genes).
    """
    random = np.random.default_rng(seed)
    if layout == "patients":
        groups = {"p": ("lesion", "skin"), "h": ("healthy",)}
        pairs = {"within": ("lesion", "skin"), "between": ("skin", "healthy")}
    else:
        groups = {genotype: [f"{genotype}{time}" for time in range(3)] for genotype in ("wt", "ko")}
        pairs = {"within": ("ko2", "ko0"), "between": ("ko1", "wt1")}
    samples = pd.DataFrame(
        {"sample": f"{condition}_{index}", "subject": f"{group}{index}", "condition": condition}
        for group, conditions in groups.items()
        for index, condition in product(range(subject_count), conditions)
    )
    genes = pd.Index([f"g{index}" for index in range(_SIMULATED_GENE_COUNT)], name="gene")
    effects = {condition: 0 * draw_effects(random, genes) for condition in samples["condition"]}
    for condition, _ in pairs.values():
        effects[condition] = draw_effects(random, genes)

    shape = (len(genes), len(samples))
    means = random.lognormal(5, 1.7, (len(genes), 1))
    variances = (0.06 + 1 / (means + 3)) * random.lognormal(0, 0.7, means.shape)
    rho = 0.5 if correlation == "constant" else random.random(means.shape)
    subjects = np.unique_inverse(samples["subject"].tolist()).inverse_indices
    noise = np.sqrt(rho) * random.normal(size=shape)[:, subjects]
    noise += np.sqrt(1 - rho) * random.normal(size=shape)
    fold_changes = 2 ** np.column_stack([effects[condition] for condition in samples["condition"]])
    depths = random.uniform(0.6, 1.6, len(samples))
    counts = random.poisson(means * depths * fold_changes * np.exp(np.sqrt(variances) * noise))
    weights = {name: {level: 1, versus: -1} for name, (level, versus) in pairs.items()}
    return Dataset(
        pd.DataFrame(counts, genes, samples["sample"].tolist()),
        samples,
        {name: [row] for name, row in weights.items()},
        {"control": pairs["between"][1], "contrasts": weights},
        {name: effects[level] - effects[versus] for name, (level, versus) in pairs.items()},
    )
