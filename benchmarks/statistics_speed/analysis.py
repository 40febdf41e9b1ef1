"""Print the best time of one Python program's analysis of counts.tsv, after a warm-up.

The analysis runs from the count matrix to p-values, gene selection and normalization included.
"""

import importlib.util
import sys
import timeit

import numpy as np
import pandas as pd

NOT_INSTALLED = 3


def run_edgepython(counts: np.ndarray, sheet: pd.DataFrame) -> None:
    """Take its fastest quasi-likelihood route, which needs no separate dispersion step."""
    import edgepython as edge

    terms = pd.get_dummies(sheet.drop(columns="sample"), drop_first=True)
    tested = [i + 1 for i, name in enumerate(terms) if name.startswith("condition")]
    design = np.column_stack([np.ones(len(sheet)), terms]).astype(float)
    counts = counts[np.asarray(edge.filter_by_expr(counts, design=design))]
    table = edge.calc_norm_factors(edge.make_dgelist(counts=counts.astype(float)))
    edge.glm_ql_ftest(edge.glm_ql_fit(table, design), coef=tested)


def run_reads2de(counts: np.ndarray, sheet: pd.DataFrame, name: str) -> None:
    from reads2de.stats.design import make_design
    from reads2de.stats.filtering import select_expressed_genes
    from reads2de.stats.methods import load_method
    from reads2de.stats.normalization import fit_size_factors
    from reads2de.stats.types import Experiment, TestOptions

    counts = counts[select_expressed_genes(counts)]
    factors = fit_size_factors(counts, "tmm", sheet["sample"])
    experiment = Experiment(counts, factors, make_design(sheet, sheet["condition"][0]))
    method = load_method(name)
    method.run_test(
        experiment, method.estimate_dispersions(experiment, TestOptions()), TestOptions()
    )


def main(program: str, repeats: str) -> None:
    if program == "edgepython" and not importlib.util.find_spec(program):
        sys.exit(NOT_INSTALLED)
    counts = np.ascontiguousarray(pd.read_csv("counts.tsv", sep="\t", index_col=0))
    sheet = pd.read_csv("samples.tsv", sep="\t", dtype=str)

    def analyze() -> None:
        if program == "edgepython":
            run_edgepython(counts, sheet)
        else:
            run_reads2de(counts, sheet, program)

    analyze()
    print(min(timeit.repeat(analyze, number=1, repeat=int(repeats))))


if __name__ == "__main__":
    main(*sys.argv[1:])
