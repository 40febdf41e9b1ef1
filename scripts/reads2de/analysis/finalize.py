"""Assembling the stages' results into tables and a summary."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de import __version__
from reads2de.analysis.inputs import Analysis
from reads2de.analysis.results import AnalysisResults
from reads2de.analysis.stages.checks import add_checks
from reads2de.analysis.stages.contrasts import ContrastResults
from reads2de.analysis.stages.statistics import (
    GeneSelection,
    MethodResult,
    Normalization,
    get_gene_fdr,
)
from reads2de.analysis.summary import FORMAT_VERSION, Provenance, Summary
from reads2de.config.model import Settings
from reads2de.inputs.counts import CountTable
lazy from reads2de.analysis.reproduction import add_reproduction
lazy from reads2de.inputs.gene_tables import read_symbols

_NUMERIC_LIBRARIES = ("numpy", "scipy", "numba", "pandas")


def finalize_results(
    analysis: Analysis,
    values: Mapping[str, Any],
    settings: Settings,
    provenance: Provenance,
    quality: pd.DataFrame | None = None,
) -> AnalysisResults:
    """`values` holds `table` and each task's result. The sources in `settings` are local paths."""
    table: CountTable = values["table"]
    selection: GeneSelection = values["selection"]
    normalization: Normalization = values["normalization"]
    contrasts: ContrastResults = values["contrasts"]
    tests: dict[str, MethodResult] = {name: values[f"tests/{name}"] for name in analysis.methods}
    tested = selection.tested
    if all(test.normalization for test in tests.values()):  # only published methods ran
        tested, normalization = (
            selection.kept,
            tests[analysis.methods[0]].normalization or normalization,
        )

    symbols = table.symbols
    if settings.symbols:
        overrides = read_symbols(Path(settings.symbols), symbols.index)
        symbols = overrides.reindex(symbols.index).fillna(symbols)
    summary: Summary = {
        "format_version": FORMAT_VERSION,
        **provenance,
        "versions": {
            "reads2de": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _NUMERIC_LIBRARIES},
            **provenance["versions"],
            **{**test.diagnostics.get("versions", {}) for test in tests.values()},
        },
        "design": analysis.design.describe(),
        "genes": {
            "total": len(symbols),
            "tested": int(tested.sum()),
            "kept": int(selection.kept.sum()),
            "switched": len(values["switched"]),
            "switched_significant": len(values["switched"]),
        },
        "normalization": normalization.method,
        "u": next(
            (test.diagnostics["u"] for test in tests.values() if "u" in test.diagnostics), None
        ),
        "notes": list(table.notes),
        "skipped": analysis.skipped,
        "methods": {
            name: {
                **test.diagnostics,
                "significant": _count_significant_genes(test.table, settings.fdr),
            }
            for name, test in tests.items()
        },
        "contrasts": contrasts.summary,
        "clusters": contrasts.cluster_summary,
    }
    results = AnalysisResults(
        counts=table.counts,
        symbols=symbols,
        samples=analysis.samples,
        size_factors=pd.Series(
            normalization.size_factors, analysis.samples.index, name="size_factor"
        ),
        de={name: _insert_symbols(test.table, symbols) for name, test in tests.items()},
        switched=_insert_symbols(values["switched"], symbols),
        summary=summary,
        contrasts=None if contrasts.table is None else _insert_symbols(contrasts.table, symbols),
        clusters=None
        if contrasts.clusters is None
        else _insert_symbols(contrasts.clusters, symbols),
        quality=quality,
    )
    if settings.published_results:
        results = add_reproduction(results, Path(settings.published_results))
    return add_checks(results, table.gene_attributes, settings)


def _insert_symbols(table: pd.DataFrame, symbols: pd.Series) -> pd.DataFrame:
    table = table.copy(deep=False)
    table.insert(table.columns.get_loc("gene") + 1, "symbol", symbols.loc[table["gene"]].array)
    return table


def _count_significant_genes(table: pd.DataFrame, fdr: float) -> int:
    return int(table["gene"][get_gene_fdr(table) <= fdr].nunique())
