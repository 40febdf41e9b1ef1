"""Encode the data of the page's tables and plots. assets/payload.js decodes it.

Numbers are stored as the index of an interval, half a unit of the last exported digit wide. So
rounding them, and comparing them with a threshold of that precision, gives the same result as on
the full values in the TSV files.
"""

import json
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib
from numpy.typing import ArrayLike

from reads2de.analysis.comparisons import CONTRASTS, SWITCHED, Comparison
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray, IntArray
from reads2de.report.charts import canvas
from reads2de.report.charts.heat_maps import TOP_GENE_COUNT
from reads2de.report.charts.result_plots import LABELLED_GENE_COUNT, get_log2fc_label
from reads2de.report.charts.samples import list_pca

MAX_PAYLOAD_BYTES = 22_000_000  # counts fill what the results leave of it
MIN_COUNT_BYTES = 2_000_000
_COUNTS_PER_BLOCK = 25_000
_MEAN_DECIMALS, _LOG2FC_DECIMALS = 1, 3
_TARGET_SCALE = 4  # units per point
_TOLERANCE = 1e-14  # a value at a threshold must not cross it by a rounding error


def encode_payload(
    view: ResultsView, comparisons: list[Comparison], charts: Iterable[canvas.Chart]
) -> dict[str, Any]:
    results = view.results
    counts = results.counts.to_numpy()
    means = counts @ (1 / results.size_factors.to_numpy()) / counts.shape[1]
    genes = [results.counts.index.tolist(), results.symbols.tolist()]
    clusters = pd.Series(0, results.counts.index)
    if (table := results.clusters) is not None:
        clusters[table["gene"]] = table["cluster"].to_numpy()
    columns = results.samples.to_dict("list")
    payload = {
        "genes": _deflate(json.dumps(genes, separators=(",", ":")).encode()),
        "means": _encode_decimals(means, _MEAN_DECIMALS),
        "clusters": _encode_integers(clusters),
        "comparisons": [_encode_comparison(comparison, means) for comparison in comparisons],
        "primaryKey": view.primary.key,
        "fdrThreshold": view.fdr_threshold,
        "levels": view.levels,
        "samples": view.sample_names,
        "condition": view.condition.tolist(),
        "subjects": columns["subject"] if any(columns.get("subject", ())) else None,
        "sizeFactors": results.size_factors.tolist(),
        "sampleColumns": list(list_color_columns(view).items()),
        "pca": [
            {
                "name": pca.name,
                "title": pca.title,
                "scores": pca.scores.T.round(4).tolist(),
                "axisLabels": pca.axis_labels,
                "labelledSamples": pca.labelled_samples,
            }
            for pca in list_pca(view)
        ],
        "targets": {chart.name: _encode_targets(chart) for chart in charts if chart.targets},
        "labelCount": LABELLED_GENE_COUNT,
        "heatMapGeneCount": TOP_GENE_COUNT,
        "palette": canvas.PALETTE,
        "colors": {
            "up": canvas.VERMILION,
            "down": canvas.BLUE,
            "other": canvas.GREY,
            "bar": canvas.SKY_BLUE,
            "text": canvas.BLACK,
            "axis": canvas.DARK_GREY,
        },
    }
    max_bytes = max(MAX_PAYLOAD_BYTES - len(json.dumps(payload)), MIN_COUNT_BYTES)
    return payload | {"counts": _encode_counts(counts, comparisons, max_bytes)}


def list_color_columns(view: ResultsView) -> dict[str, list[Any]]:
    """Return what the PCA can be coloured by: the condition, the sheet's columns and the depth."""
    condition = {"condition": [view.levels[level] for level in view.condition]}
    library_sizes = {"library size": view.library_sizes.astype(int).tolist()}
    return condition | view.results.samples.to_dict("list") | condition | library_sizes


def _encode_comparison(comparison: Comparison, gene_means: FloatArray) -> dict[str, Any]:
    """Sort the genes by p-value, which makes `p_value` and `fdr` compress to little."""
    order = comparison.ranking
    table, rows = comparison.table.iloc[order], comparison.rows[order]
    columns = {}
    if not np.allclose(comparison.mean[order], gene_means[rows], rtol=1e-12, atol=0):
        columns["mean"] = _encode_decimals(comparison.mean[order], _MEAN_DECIMALS)
    effects = [
        (f"log2fc_{condition}", f"{condition} vs {comparison.versus}")
        for condition in comparison.conditions
        if comparison.is_joint
    ]
    if comparison.is_signed:
        largest = comparison.effects[order, comparison.largest_effect_index[order]]
        columns["log2fc"] = _encode_decimals(largest, _LOG2FC_DECIMALS)
        for name in [*dict(effects), *table.columns.intersection(["log2fc_shrunk"])]:
            columns[name] = _encode_decimals(table[name].to_numpy(float), _LOG2FC_DECIMALS)
    for name in ("p_value", "fdr"):
        columns[name] = _encode_probabilities(table[name].to_numpy(float))
    is_switched = comparison.method == SWITCHED
    return {
        "key": comparison.key,
        "method": comparison.method,
        "name": comparison.name,
        "title": "" if comparison.method == CONTRASTS else comparison.title,
        "label": comparison.label,
        "log2fcLabel": get_log2fc_label(comparison),
        "absentReason": "not a switched gene" if is_switched else "too few reads to be tested",
        "effects": effects,
        "rows": _encode_integers(rows),
        "isSignificant": _encode_integers(comparison.is_significant[order]),
        "columns": list(columns.items()),
    }


def _encode_counts(
    counts: IntArray, comparisons: list[Comparison], max_bytes: int
) -> dict[str, Any]:
    """Encode blocks of genes, by their best rank in any comparison, until `max_bytes` are used."""
    best_ranks = np.full(len(counts), len(counts))
    for comparison in comparisons:
        ranked_rows = comparison.rows[comparison.ranking]
        np.minimum.at(best_ranks, ranked_rows, np.arange(len(ranked_rows)))
    rows = np.argsort(best_ranks, kind="stable")
    rows_per_block = max(1, _COUNTS_PER_BLOCK // counts.shape[1])
    blocks = []
    for start in range(0, len(rows), rows_per_block):
        blocks.append(_encode_integers(counts[rows[start : start + rows_per_block]].ravel()))
        max_bytes -= len(blocks[-1]["planes"])
        if max_bytes <= 0:
            break
    rows = rows[: len(blocks) * rows_per_block]
    return {"rows": _encode_integers(rows), "rowsPerBlock": rows_per_block, "blocks": blocks}


def _encode_targets(chart: canvas.Chart) -> dict[str, Any]:
    targets = chart.targets
    assert targets
    xs, ys = map(_encode_integers, np.rint(targets.points.T * _TARGET_SCALE).clip(0))
    return {
        "width": chart.size[0] * _TARGET_SCALE,
        "maxDistance": targets.max_distance * _TARGET_SCALE,
        "columnCount": targets.column_count,
        "xs": xs,
        "ys": ys,
        "labels": targets.labels,
        "rows": None if targets.gene_rows is None else _encode_integers(targets.gene_rows),
    }


def _encode_decimals(values: FloatArray, decimals: int) -> dict[str, Any]:
    """Code 0 is NaN, 1 is zero, and otherwise the lowest bit is the sign."""
    intervals = np.floor(np.abs(values).clip(max=1e13) * 2 * 10**decimals * (1 + _TOLERANCE))
    codes = np.where(values == 0, 1, 2 * (intervals + 1) + (values < 0))
    return _encode_integers(np.nan_to_num(codes)) | {"decimals": decimals}


def _encode_probabilities(values: FloatArray) -> dict[str, Any]:
    """Code 0 is NaN. The others count down from 1, in 1,800 intervals per power of ten."""
    values = values.clip(1e-301, 1) * (1 - _TOLERANCE)
    decades = np.ceil(-np.log10(values))
    codes = decades * 1800 + 201 - np.ceil(values * 10**decades * 200)
    return _encode_integers(np.nan_to_num(codes))


def _encode_integers(values: ArrayLike) -> dict[str, Any]:
    """Encode non-negative integers as byte planes, lowest first, which compress best."""
    integers = np.asarray(values).astype("<u8")
    byte_count = (int(integers.max(initial=0)).bit_length() + 7) // 8
    planes = integers.view(np.uint8).reshape(-1, 8)[:, :byte_count].T
    return {"length": len(integers), "planes": _deflate(planes.tobytes())}


def _deflate(data: bytes) -> str:
    return b64encode(isal_zlib.compress(data, 2)).decode("ascii")
