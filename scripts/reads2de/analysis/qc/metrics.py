"""Per-sample library metrics, and the biological variation between replicates."""

import numpy as np
import pandas as pd
from scipy import special

from reads2de.analysis.gene_names import GeneIndex
from reads2de.analysis.qc.organisms import detect_organism, find_gene_rows
from reads2de.analysis.results import AnalysisResults
from reads2de.core.arrays import FloatArray

TOP_GENE_COUNT = 20

_MITOCHONDRIAL_CONTIG = (
    r"(chr)?(M|MT|Mito|MtDNA|mitochondri\w+)|NC_(012920|005089|001224|037304)\.\d"
)
# Symbols of vertebrates and flies; IDs of Arabidopsis, fission yeast and budding yeast.
_MITOCHONDRIAL_NAME = r"(MT|Mt|mt)[-:]|ATMG\d|SPMIT|Q0\d{3}$"
_RRNA_BIOTYPE = r"(Mt_)?rRNA(_pseudogene|_gene)?"

_MIN_MARKER_CPM = 10
_MIN_MARKER_COUNT = 10
_MIN_MARKER_RATIO = 10

_MIN_BCV_MEAN = 100  # below this, Poisson noise hides a small biological variation
_MIN_BCV_GENE_COUNT = 100


def compute_sample_metrics(results: AnalysisResults, gene_attributes: pd.DataFrame) -> pd.DataFrame:
    """Return sample_metrics.tsv. `gene_attributes` may have the columns `contig` and `biotype`."""
    counts = results.counts.to_numpy()
    library_sizes = counts.sum(axis=0)
    top_start = max(len(counts) - TOP_GENE_COUNT, 0)
    top_counts = [np.partition(column, top_start)[top_start:].sum() for column in counts.T]
    metrics = pd.DataFrame(
        {
            "counted_reads": library_sizes,
            "genes_detected": np.count_nonzero(counts, axis=0),
            "top_gene_fraction": top_counts / library_sizes,
        },
        index=results.samples.index,
    )
    attributes = gene_attributes.reindex(results.counts.index, columns=["contig", "biotype"])
    attributes = attributes.astype("str")
    gene_classes = {
        "mitochondrial_fraction": attributes["contig"].str.fullmatch(_MITOCHONDRIAL_CONTIG, False)
        | results.symbols.str.match(_MITOCHONDRIAL_NAME)
        | results.counts.index.str.match(_MITOCHONDRIAL_NAME),
        "rrna_fraction": attributes["biotype"].str.fullmatch(_RRNA_BIOTYPE),
    }
    for column, in_class in gene_classes.items():
        if in_class.any():
            metrics[column] = counts[in_class].sum(axis=0) / library_sizes
    if any(sexes := _infer_sexes(results)):
        metrics["inferred_sex"] = sexes
    return metrics


def estimate_bcv(counts: FloatArray, size_factors: FloatArray) -> float:
    """Return the median gene's biological coefficient of variation among replicates, or NaN.

    `counts` is genes x replicates. The result is the excess, over Poisson noise, of the standard
    deviation of the natural logarithm of the normalized counts.
    """
    means = (counts / size_factors).mean(axis=1)
    is_used = means >= _MIN_BCV_MEAN
    df = len(size_factors) - 1
    if df < 1 or is_used.sum() < _MIN_BCV_GENE_COUNT:
        return np.nan
    log_expression = np.log((counts[is_used] + 0.5) / size_factors)
    log_expression -= np.median(log_expression - log_expression.mean(axis=1, keepdims=True), axis=0)
    # Scaled so that a gene's estimate exceeds its true variance with probability 0.5.
    variances = log_expression.var(axis=1, ddof=1) * df / special.chdtri(df, 0.5)
    poisson_variances = np.mean(1 / size_factors) / means[is_used]
    return float(np.sqrt(max(np.median(variances - poisson_variances), 0)))


def _infer_sexes(results: AnalysisResults) -> list[str]:
    """Return "female", "male" or "" for each sample, from Xist and Y-linked genes."""
    gene_index = GeneIndex(results.symbols)
    organism = detect_organism(results, gene_index)
    if organism is None or not organism.sex_markers:
        return []
    xist_counts, *y_gene_counts = (
        results.counts.iloc[find_gene_rows(symbol, organism, gene_index)].sum().to_numpy()
        for symbol in organism.sex_markers
    )
    y_counts = np.sum(y_gene_counts, axis=0)
    minimum = np.maximum(_MIN_MARKER_CPM * results.counts.sum() / 1e6, _MIN_MARKER_COUNT)
    is_female = xist_counts >= np.maximum(minimum, _MIN_MARKER_RATIO * y_counts)
    is_male = y_counts >= np.maximum(minimum, _MIN_MARKER_RATIO * xist_counts)
    if is_male.any() and not xist_counts.any():
        # Without Xist in the table, the males show how many Y-linked reads a male would have.
        library_sizes = results.counts.sum().to_numpy()
        male_counts = np.median((y_counts / library_sizes)[is_male]) * library_sizes
        is_female = male_counts >= _MIN_MARKER_RATIO * np.maximum(y_counts, _MIN_MARKER_COUNT)
    return np.select([is_female, is_male], ["female", "male"], "").tolist()
