"""Small studies with known results, and a browser without background network requests."""

import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd

import reads2de

UP = slice(0, 20)
DOWN = slice(20, 40)
SWITCHED = slice(40, 45)
FILTERED = slice(45, 60)

MARKUP = "</script><img src=x onerror=alert(1)>"
LEVELS = ("contrôle $x$ 対照群", "a_long_name_" * 8, MARKUP)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE_ARGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


def simulate_study(
    levels=("control", "treated"), replicates=4, genes=400, names=(), fold=8.0, seed=1
):
    """Return counts and a sheet. UP and DOWN change in the last level; `names` maps row to ID."""
    rng = np.random.default_rng(seed)
    condition = np.repeat(levels, replicates)
    means = np.exp(rng.uniform(7, 9, (genes, 1))) * np.ones(len(condition))
    last = condition == levels[-1]
    means[UP, last] *= fold
    means[DOWN, last] /= fold
    means[SWITCHED, :] = np.where(last, 900, 2) if fold > 1 else 2
    means[FILTERED, :] = 2
    samples = [f"s{index}" for index in range(len(condition))]
    index = pd.Index([dict(names).get(row, f"gene{row}") for row in range(genes)], name="gene")
    counts = pd.DataFrame(rng.negative_binomial(100, 100 / (100 + means)), index, samples)
    return counts, pd.DataFrame({"sample": samples, "condition": condition})


def write_gene_set(directory, name, accession="SET:1"):
    """Write a GMT file with one set, of genes that are up in `simulate_study`."""
    path = directory / "sets.gmt"
    path.write_text("\t".join([name, accession, *(f"gene{row}" for row in range(6, 20))]) + "\n")
    return path


def analyze_study(counts, sheet, **options):
    return reads2de.analyze(counts, sheet, sheet["condition"][0], **options)


def read_public_study(public_data, name):
    directory = public_data / "counts" / name
    counts = pd.read_csv(directory / "counts.tsv.gz", sep="\t", index_col=0, keep_default_na=False)
    return counts, pd.read_csv(directory / "samples.tsv", sep="\t", dtype=str)


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE_ARGS)
        yield browser
        browser.close()


def wait_until_rendered(page):
    page.wait_for_selector("body[aria-busy=false]")


def open_report(page, path, fragment=""):
    page.goto("about:blank")
    page.goto(path.as_uri() + fragment)
    wait_until_rendered(page)
