"""From a transcript quantifier's estimates to gene counts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from reads2de.core.arrays import FloatArray
from reads2de.core.tsv import read_tsv
from reads2de.inputs.gene_tables import join_ids
from reads2de.inputs.transcripts import GeneEstimates, TranscriptEstimates, sum_transcripts


def read_gene_abundance(quant_file: Path, annotation: Path) -> tuple[FloatArray, int]:
    """Sum Salmon's transcripts to the genes of a prepared annotation.

    Return `AbundanceEstimates.values`, and the fragment count of transcripts that have no gene.
    """
    transcripts = read_tsv(quant_file, text=(), index=True).astype(float)
    tx2gene = read_tsv(annotation / "transcripts.tsv", text=None, index=True)["gene"]
    genes = join_ids(transcripts.index, tx2gene)
    transcripts["weighted"] = transcripts["TPM"] * transcripts["EffectiveLength"]
    groups = transcripts.groupby(np.asarray(genes))
    sums = groups.sum()
    sums["length"] = (sums["weighted"] / sums["TPM"]).fillna(groups["EffectiveLength"].mean())
    sums = sums.reindex(
        read_tsv(annotation / "genes.tsv", text=None, index=True).index, fill_value=0
    )
    unmapped_count = int(transcripts["NumReads"].to_numpy()[pd.isna(genes)].sum())
    return sums[["NumReads", "TPM", "length"]].to_numpy().T, unmapped_count


def compute_length_scaled_counts(
    runs: Iterable[tuple[str, FloatArray]], genes: Sequence[str]
) -> GeneEstimates:
    """Combine each (sample, `AbundanceEstimates.values`), in the order of `genes`.

    A gene's sums give the same result as its separate transcripts.
    """
    ids = pl.Series(list(genes))
    estimates = ((sample, TranscriptEstimates(ids, *values)) for sample, values in runs)
    result = sum_transcripts(estimates, pd.Series(genes, genes))
    index = pd.Index(genes, name="gene")
    return GeneEstimates(
        result.counts.reindex(index), result.lengths.reindex(index).replace(0, np.nan)
    )
