"""The accuracy study: score methods on seeded data sets, appending to WORK/*.tsv.

A rerun resumes. Seeds below 50,000 (60,000 in the 3x2 scenarios) were used to tune the methods.
"""

import argparse
import contextlib
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from data_sets import DataSet
from methods import run_method
from peers import PEERS, start_peer_worker
from real_data import list_real_scenarios
from simulations import list_simulations

from reads2de.core.arrays import FloatArray

LEVEL = 0.05
SCENARIOS = list_real_scenarios() | list_simulations()
COLUMNS = ["scenario", "method", "seed", "calls", "false_calls"]


def draw_data_set(scenario: str, seed: int) -> DataSet:
    return SCENARIOS[scenario](np.random.default_rng([seed, zlib.crc32(scenario.encode())]))


def count_calls(data: DataSet, fdr: FloatArray, log_fold_changes: FloatArray) -> tuple[int, int]:
    """Return all and false calls. Half of a real contrast's false calls have the wrong sign."""
    called = fdr <= LEVEL
    if data.signs is None:
        return int(called.sum()), int((called & ~data.changed).sum())
    wrong_signs = np.count_nonzero(log_fold_changes[called] * data.signs[called] < 0)
    return int(called.sum()), int(min(2 * wrong_signs, called.sum()))


def read_scores(directory: Path) -> pd.DataFrame:
    frames = [pd.read_table(path, names=COLUMNS) for path in sorted(directory.glob("*.tsv"))]
    scores = pd.concat(frames) if frames else pd.DataFrame(columns=COLUMNS)
    return scores.drop_duplicates(COLUMNS[:3], ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--methods", nargs="+", default=["multide", "sseq", "edgeR QL"])
    parser.add_argument("--scenarios", default="", help="a regular expression; default: all")
    parser.add_argument("--sets", type=int, default=10, help="data sets in each scenario")
    parser.add_argument("--first-seed", type=int, default=50_000)
    args = parser.parse_args()
    args.work.mkdir(exist_ok=True)
    finished = set(read_scores(args.work)[COLUMNS[:3]].itertuples(index=False, name=None))
    scenarios = [name for name in SCENARIOS if re.search(args.scenarios, name)]
    with contextlib.ExitStack() as stack:
        output = stack.enter_context((args.work / "scores.tsv").open("a", encoding="utf-8"))
        needs_r = PEERS.keys() & args.methods
        run_peer = stack.enter_context(start_peer_worker()) if needs_r else run_method
        # Seed by seed, so that an interrupted run covers every scenario.
        for seed in range(args.first_seed, args.first_seed + args.sets):
            for scenario in scenarios:
                methods = [name for name in args.methods if (scenario, name, seed) not in finished]
                if scenario.endswith("-n1"):  # the others need replicates
                    methods = [name for name in methods if name.startswith("sseq")]
                if methods:
                    data = draw_data_set(scenario, seed)
                for name in methods:
                    calls = count_calls(
                        data, *(run_peer if name in PEERS else run_method)(data, name)
                    )
                    print(scenario, name, seed, *calls, sep="\t", file=output, flush=True)


if __name__ == "__main__":
    main()
