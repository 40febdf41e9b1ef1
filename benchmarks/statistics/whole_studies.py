"""Count the calls of multide and edgeR QL in public studies, which have no known truth."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from data_sets import DataSet, read_study
from methods import run_method
from peers import start_peer_worker
from tables import PEER, print_table

from study import LEVEL


def select_comparison(study: str, conditions: tuple[str, ...] = ()) -> DataSet:
    counts, sheet = read_study(study)
    if conditions:
        sheet = sheet[sheet["condition"].isin(conditions)]
    blocks = sheet.get("subject", sheet.get("batch"))
    return DataSet(
        counts[sheet["sample"]].to_numpy(),
        pd.factorize(sheet["condition"])[0],
        np.ones(len(counts), dtype=bool),
        None if blocks is None else pd.factorize(blocks)[0],
    )


def iterate_comparisons() -> Iterator[tuple[str, DataSet]]:
    for study in ("tuch", "airway", "pasilla", "hammer", "sultan", "bottomly", "psoriasis"):
        yield study, select_comparison(study)
    for study, list_pairs in (
        ("embryo", lambda levels: combinations(levels, 2)),
        ("mammary", lambda levels: [*combinations(levels[:3], 2), *combinations(levels[3:], 2)]),
        ("fission", lambda levels: [*pairwise(levels[:6]), *pairwise(levels[6:])]),
    ):
        for pair in list_pairs(read_study(study)[1]["condition"].unique().tolist()):
            yield f"{study}, {' v '.join(pair)}", select_comparison(study, pair)


def main() -> None:
    rows = []
    with start_peer_worker() as run_peer:
        for name, data in iterate_comparisons():
            calls = run_method(data, "multide")[0] <= LEVEL
            peer_calls = run_peer(data, PEER)[0] <= LEVEL
            counts = len(data.condition), calls.sum(), peer_calls.sum(), (calls & peer_calls).sum()
            rows.append([name, *(f"{count:,}" for count in counts)])
    print_table(["Comparison", "Samples", "multide", PEER, "Both"], rows)


if __name__ == "__main__":
    main()
