"""Print the tables of docs/accuracy.md from the scores that study.py wrote to WORK."""

import re
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from study import LEVEL, SCENARIOS, read_scores

PEER = "edgeR QL"
SECTIONS = {
    "Real contrasts": "^contrast",
    "Thinned real data": "^(sparse|widespread|coexpressed|onesided|paired)",
    "Simulations": "^(model|sseq)",
}


def format_cell(scores: pd.DataFrame) -> str:
    """Format mean true calls, FDR ± standard error and the set count; bold if the FDR fails."""
    if scores.empty:
        return ""
    fdr, error = scores["false_fraction"].mean(), scores["false_fraction"].sem()
    rate = f"{fdr:.3f} ± {error:.3f}".replace("0.", ".")
    rate = f"**{rate}**" if fdr - 2 * error > LEVEL else rate
    return f"{scores['true_calls'].mean():,.0f}, {rate} ({len(scores)})"


def compute_ratios(scores: pd.DataFrame, method: str) -> pd.Series:
    """Return each scenario's true calls over the peer's, on the data sets that both ran on."""
    calls = scores.pivot(index=["scenario", "seed"], columns="method", values="true_calls")
    means = calls.reindex(columns=[method, PEER]).dropna().groupby("scenario").mean()
    return (means[method] / means[PEER])[means[PEER] > 0]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


def print_section(scores: pd.DataFrame) -> None:
    methods = sorted(set(scores["method"]), key=lambda name: (name != name.lower(), name))
    ratios = {name: compute_ratios(scores, name) for name in ("multide", "sseq")}
    rows = []
    for scenario in filter(set(scores["scenario"]).__contains__, SCENARIOS):
        subset = scores[scores["scenario"] == scenario]
        cells = [format_cell(subset[subset["method"] == name]) for name in methods]
        ratio = ratios["multide"].get(scenario)
        rows.append([scenario, "" if ratio is None else f"{ratio:.2f}", *cells])
    print_table(["Scenario", "multide / edgeR", *methods], rows)
    for name, values in ratios.items():
        values = values[~values.index.str.endswith("x2")]  # three replicates or more
        if len(values):
            print(
                f"\n{name} / edgeR: geometric mean {gmean(values):.2f}, lowest {values.min():.2f}"
            )


def print_nulls(scores: pd.DataFrame) -> None:
    def format_calls(calls: pd.Series) -> str:
        return f"{(calls > 0).sum()} of {len(calls)} ({(calls > 0).mean():.1%})"

    designs = scores["scenario"].map(lambda name: re.sub(r".*-", "", name))
    both = pd.concat([scores.assign(design=designs), scores.assign(design="all")])
    table = both.groupby(["design", "method"])["calls"].agg(format_calls).unstack(fill_value="")
    print_table(["Design", *table.columns], table.reset_index().to_numpy().tolist())


def main(directory: str) -> None:
    scores = read_scores(Path(directory))
    scores["true_calls"] = scores["calls"] - scores["false_calls"]
    scores["false_fraction"] = scores["false_calls"] / scores["calls"].clip(lower=1)
    for title, pattern in SECTIONS.items():
        print(f"\n## {title}\n")
        print_section(scores[scores["scenario"].map(re.compile(pattern).match).notna()])
    print("\n## Complete nulls\n")
    print_nulls(scores[scores["scenario"].str.startswith("null")])


if __name__ == "__main__":
    main(*sys.argv[1:])
