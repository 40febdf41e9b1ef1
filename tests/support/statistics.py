"""Simulated and public studies for the test methods."""

import numpy as np
import pandas as pd

import reads2de
from reads2de.stats.design import make_design
from reads2de.stats.normalization import fit_size_factors
from reads2de.stats.types import Experiment, TestOptions


def draw_counts(means, seed=0, dispersion=0.1):
    rng = np.random.default_rng(seed)
    shape = 1 / (dispersion * rng.lognormal(0, 0.5, (len(means), 1)))
    return rng.poisson(rng.gamma(shape, means / shape))


def make_true_log2fc(gene_count=2000):
    return np.where(np.arange(gene_count) < gene_count // 10, np.resize([2, -2], gene_count), 0)


def simulate_counts(
    conditions, seed=0, gene_count=2000, dispersion=0.05, other_effects=0.0, log_means=(4, 8)
):
    """Return counts and size factors. The first tenth of the genes change 4-fold in `b`."""
    rng = np.random.default_rng(seed)
    factors = rng.lognormal(0, 0.3, len(conditions))
    changes = np.outer(make_true_log2fc(gene_count), [label == "b" for label in conditions])
    logs = rng.uniform(*log_means, (gene_count, 1)) + changes * np.log(2) + other_effects
    shape = 1 / (dispersion * rng.lognormal(0, 0.4, (gene_count, 1)))
    return rng.poisson(rng.gamma(shape, np.exp(logs) * factors / shape)), factors


def run_method(method, counts, factors, conditions, options=None, **columns):
    """Return the method's table, indexed by the gene's row, and its diagnostics."""
    text = {name: [str(cell) for cell in cells] for name, cells in columns.items()}
    covariates = [name for name in columns if name not in ("subject", "batch")]
    sheet = {"condition": list(conditions), **text}
    experiment = Experiment(counts, factors, make_design(sheet, "a", covariates))
    options = options or TestOptions()
    result = method.run_test(experiment, method.estimate_dispersions(experiment, options), options)
    return pd.DataFrame(result.columns, index=result.genes), result.diagnostics


def analyze_counts(counts, conditions, **settings):
    """Run the whole analysis on an array. Gene `i` is named `gi`."""
    samples = pd.DataFrame({"condition": list(conditions)}).rename(index="s{}".format)
    frame = pd.DataFrame(counts, columns=samples.index).rename(index="g{}".format)
    return reads2de.analyze(frame, samples.rename_axis("sample"), "a", **settings)


def read_public(public_data, study, table, **options):
    return pd.read_csv(public_data / "counts" / study / table, sep="\t", **options)


def read_public_experiment(public_data, study, normalization):
    sheet = read_public(public_data, study, "samples.tsv", dtype=str)
    counts = read_public(public_data, study, "counts.tsv.gz")[sheet["sample"]].to_numpy()
    factors = fit_size_factors(counts, normalization, sheet["sample"])
    return Experiment(counts, factors, make_design(sheet, sheet["condition"][0]))
