"""Contrasts against edgeR, DESeq2 and limma: the figures of docs/designs.md.

The peers' results are cached in --cache; reads2de's are always recomputed.
"""

import argparse
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset, load_fission, load_mammary, simulate_mixed, thin_study

from reads2de import analyze
from reads2de.analysis.inputs import prepare_analysis, read_samples
from reads2de.analysis.stages import list_tasks
from reads2de.config.io import parse_settings
from reads2de.inputs.counts import convert_count_frame

FDR = 0.05
PEER_SCRIPT = Path(__file__).with_name("peers.R")
THINNED_STUDIES = (("pickrell", 3), ("pickrell", 5), ("bottomly", 3), ("yeast_snf2_48rep", 3))


def run_peer(peer: str, datasets: dict[int, Dataset], directory: Path) -> list[pd.DataFrame]:
    for seed, dataset in datasets.items():
        if not (directory / str(seed)).exists():
            dataset.write(directory / str(seed))
    paths = [directory / str(seed) / f"{peer}.tsv" for seed in datasets]
    if not all(path.exists() for path in paths):
        subprocess.run(["Rscript", PEER_SCRIPT, peer, directory], check=True)
    return [pd.read_csv(path, sep="\t", dtype={"gene": str}) for path in paths]


def run_reads2de(dataset: Dataset, **settings: object) -> pd.DataFrame:
    """Run the stages of `analyze` that the contrasts depend on."""
    parsed = parse_settings(dataset.settings | settings)
    sheet = read_samples(dataset.samples, parsed)
    values = prepare_analysis(sheet.samples, parsed).initial_values
    values["table"] = convert_count_frame(dataset.counts, sheet)
    for task in list_tasks([]):
        if task.key in ("selection", "normalization", "contrasts"):
            values[task.key] = task.run(values, parsed)
    return values["contrasts"].table


def select_contrast(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[table["contrast"] == name].set_index("gene")


def get_calls(table: pd.DataFrame, name: str) -> pd.Index:
    return select_contrast(table, name).query("fdr <= @FDR").index


def summarize_calls(program: str, is_true: list[pd.Series]) -> dict[str, float]:
    proportions = pd.Series([(~calls).sum() / max(len(calls), 1) for calls in is_true])
    return {
        f"{program} true": float(np.mean([calls.sum() for calls in is_true])),
        f"{program} FDR": proportions.mean(),
        f"{program} SE": proportions.sem(),
    }


def score_calls(peer: str, datasets: dict[int, Dataset], directory: Path) -> Iterator[dict]:
    """Yield each contrast's mean true calls and false discovery proportion, for both programs."""
    results = {
        "reads2de": list(map(run_reads2de, datasets.values())),
        peer: run_peer(peer, datasets, directory),
    }
    for name in next(iter(datasets.values())).contrasts:
        row: dict = {"study": directory.name, "contrast": name}
        for program, tables in results.items():
            is_true = [
                dataset.true_log2fc[name][get_calls(table, name)] != 0
                for dataset, table in zip(datasets.values(), tables, strict=True)
            ]
            row |= summarize_calls(program, is_true)
        yield row


def draw_datasets(make_dataset: Callable[[int], Dataset], seeds: range) -> dict[int, Dataset]:
    return {seed: make_dataset(seed) for seed in seeds}


def measure_thinned(cache: Path, seeds: range) -> Iterator[dict]:
    for (source, size), effects in product(THINNED_STUDIES, ("interaction", "main")):
        datasets = draw_datasets(partial(thin_study, source, size, effects), seeds)
        yield from score_calls("edger", datasets, cache / f"{source}-{size}-{effects}")


def measure_mixed(cache: Path, seeds: range) -> Iterator[dict]:
    for layout, size, correlation in product(("patients", "time"), (4,), ("constant", "varying")):
        datasets = draw_datasets(partial(simulate_mixed, layout, size, correlation), seeds)
        yield from score_calls("limma", datasets, cache / f"{layout}-{size}-{correlation}")


def measure_shrinkage(cache: Path, seeds: range) -> Iterator[dict]:
    """Yield the mean squared errors of log2 fold changes, over the genes that reads2de tests."""
    for source, size in THINNED_STUDIES:
        datasets = draw_datasets(partial(thin_study, source, size, "pair"), seeds)
        peer_tables = run_peer("deseq2_shrinkage", datasets, cache / f"{source}-{size}-pair")
        errors = []
        for dataset, peer_table in zip(datasets.values(), peer_tables, strict=True):
            estimates = select_contrast(run_reads2de(dataset), "a")[["log2fc", "log2fc_shrunk"]]
            for prior in peer_table["contrast"].unique():
                estimates[f"DESeq2 {prior}"] = select_contrast(peer_table, prior)["log2fc_shrunk"]
            truth = dataset.true_log2fc["a"][estimates.index]
            errors.append((estimates.sub(truth, axis=0) ** 2).mean())
        yield {"study": f"{source}-{size}", **pd.DataFrame(errors).mean()}


def measure_threshold(cache: Path, seeds: range) -> Iterator[dict]:
    """Yield the fraction of calls at `min_fold_change=1.5` whose true change is smaller."""
    for source, size in THINNED_STUDIES:
        is_true = [
            dataset.true_log2fc["a"][
                get_calls(run_reads2de(dataset, min_fold_change=1.5), "a")
            ].abs()
            > np.log2(1.5)
            for dataset in draw_datasets(partial(thin_study, source, size, "pair"), seeds).values()
        ]
        yield {"study": f"{source}-{size}", **summarize_calls("reads2de", is_true)}


def measure_real(cache: Path, seeds: range) -> Iterator[dict]:
    fission, mammary = load_fission(), load_mammary()
    (peer_table,) = run_peer("deseq2_lrt", {0: fission}, cache / "fission")
    ranks = select_contrast(run_reads2de(fission), "strain:minute")["p_value"].rank()
    print(
        "Ranks of DESeq2's calls:", ranks.reindex(get_calls(peer_table, "strain:minute")).to_dict()
    )
    for peer, fold_change in (("edger", 1), ("treat", 1.5)):
        (peer_table,) = run_peer(peer, {0: mammary}, cache / "mammary")
        table = run_reads2de(mammary, min_fold_change=fold_change)
        for name in peer_table["contrast"].unique():
            expected, calls = get_calls(peer_table, name), get_calls(table, name)
            log2fc = [select_contrast(result, name)["log2fc"] for result in (table, peer_table)]
            yield {
                "peer": peer,
                "contrast": name,
                "peer calls": len(expected),
                "calls": len(calls),
                "recovered": expected.isin(calls).mean(),
                "log2fc correlation": log2fc[0].corr(log2fc[1]),
            }


def measure_speed(cache: Path, seeds: range) -> Iterator[dict]:
    """Yield the wall time of one run of each task on fission, after a warm-up."""

    def time_call(task: str, function: Callable[[], object]) -> dict:
        start = time.perf_counter()
        function()
        return {"task": task, "seconds": time.perf_counter() - start}

    fission, directory = load_fission(), cache / "fission-speed" / "0"
    fission.write(directory)
    run = partial(analyze, fission.counts, fission.samples)
    control, *levels = fission.samples["condition"].unique()
    run(control)
    pairs = list(permutations(levels, 2))
    for count in (1, 20):
        settings = {"methods": ["multide"], "comparisons": pairs[:count]}
        yield time_call(
            f"analyze, multide and {count} contrasts", partial(run, control, **settings)
        )
    yield time_call("~ strain * minute: contrasts only", partial(run_reads2de, fission))
    yield time_call("~ strain * minute: analyze", partial(run, **fission.settings))
    for peer, task in (
        ("deseq2_lrt", "interaction"),
        ("deseq2_factorial", "the same 19 contrasts"),
    ):
        (directory / f"{peer}.tsv").unlink(missing_ok=True)
        timing = time_call(
            f"DESeq2: {task}", partial(run_peer, peer, {0: fission}, directory.parent)
        )
        yield timing | {"without startup": float((directory / "seconds.txt").read_text())}


MEASUREMENTS = {
    "real": measure_real,
    "thinned": measure_thinned,
    "mixed": measure_mixed,
    "shrinkage": measure_shrinkage,
    "threshold": measure_threshold,
    "speed": measure_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    seed_range = range(args.first_seed, args.first_seed + args.draws)
    rows = MEASUREMENTS[args.measurement](args.cache, seed_range)
    print(pd.DataFrame(rows).round(3).to_string(index=False))
