"""Sum transcript-level estimates of Salmon, kallisto and RSEM to genes."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.core.limits import TABLE_LIMITS
from reads2de.inputs.count_body import Body, read_body
from reads2de.inputs.count_layout import Layout, infer_layout
from reads2de.inputs.gene_headers import MISSING_VALUES
from reads2de.inputs.gene_tables import join_ids, read_tx2gene
from reads2de.inputs.headers import normalize_header
from reads2de.inputs.table import read_tables

logger = logging.getLogger(__name__)

# Normalized headers of the transcript ID, estimated count, TPM and effective length.
_FORMATS = (
    ("name", "numreads", "tpm", "effectivelength"),  # Salmon
    ("targetid", "estcounts", "tpm", "efflength"),  # kallisto
    ("transcriptid", "expectedcount", "tpm", "effectivelength"),  # RSEM
)
_TRANSCRIPT_ID = (
    r"^(?:ENS[A-Z]*T\d|[NX][MR]_\d|FBtr\d|AT[1-5CM]G\d{5}\.\d|uc\d{3}[a-z]{3}\.\d"
    r"|TCONS_\d|M?STRG\.\d+\.\d)"  # Cufflinks, StringTie
)
_MAX_UNMAPPED_FRACTION = 0.25
_TX2GENE_HINT = (
    "Set `tx2gene` (--tx2gene) to a table of transcript and gene IDs, or to the GTF or GFF3 "
    "annotation that the transcripts come from."
)
LENGTH_SCALING_NOTE = (
    "Transcript estimates were summed to genes and corrected for changes in average transcript "
    "length, as length-scaled TPM counts (Soneson, Love and Robinson 2015)."
)


@dataclass(frozen=True)
class TranscriptEstimates:
    """One sequencing run's estimates. Each array has one element per transcript."""

    transcripts: pl.Series
    counts: FloatArray
    tpm: FloatArray
    effective_lengths: FloatArray


@dataclass(frozen=True)
class GeneEstimates:
    counts: pd.DataFrame  # genes x samples, fractional
    lengths: pd.Series  # the average effective transcript length, over all samples


def find_estimate_columns(layout: Layout) -> list[int] | None:
    """Return the columns of ID, count, TPM and effective length, if the file is per transcript."""
    keys = [normalize_header(header) for header in layout.headers]
    headers = next((headers for headers in _FORMATS if set(headers) <= set(keys)), None)
    # Salmon's gene-level file has the same header, so only its name or its IDs identify it.
    has_gene_ids = any(re.match(r"ENS[A-Z]*G\d", row[0]) for row in layout.first_rows[:1])
    is_gene_level = headers == _FORMATS[0] and (has_gene_ids or "genes" in Path(layout.label).name)
    return [keys.index(key) for key in headers] if headers and not is_gene_level else None


def read_estimates(layout: Layout) -> TranscriptEstimates:
    if not (columns := find_estimate_columns(layout)):
        raise InputError(
            f"{layout.label} is not a Salmon, kallisto or RSEM file of transcripts. Give the same "
            "kind of file for every sample."
        )
    body = read_body(layout, {"transcript": columns[0]}, columns[1:])
    counts, tpm, effective_lengths = body.values.T
    if not tpm.any() or body.values.min() < 0:
        raise InputError(f"{layout.label} has no reads at all, or negative values. Check the file.")
    return TranscriptEstimates(body.texts["transcript"], counts, tpm, effective_lengths)


def read_transcript_file(path: Path) -> TranscriptEstimates:
    return read_estimates(infer_layout(read_tables(path, TABLE_LIMITS)[0]))


def find_tx2gene(layout: Layout, tx2gene: Path | None) -> pd.DataFrame:
    """Read `tx2gene`, or else take the genes from the transcript file itself."""
    if tx2gene:
        return read_tx2gene(tx2gene)
    keys = [normalize_header(header) for header in layout.headers]
    if "geneid" in keys:  # RSEM
        columns = {"transcript": keys.index("transcriptid"), "gene": keys.index("geneid")}
        texts = pl.DataFrame(read_body(layout, columns, []).texts).to_dict(as_series=False)
        return pd.DataFrame(texts).set_index("transcript").assign(symbol="")
    names = read_estimates(layout).transcripts.to_list()
    fields = [name.split("|") for name in names]
    if all(len(row) > 6 for row in fields):  # GENCODE's FASTA headers
        return pd.DataFrame([(row[1], row[5]) for row in fields], names, ["gene", "symbol"])
    raise InputError(f"{layout.label} holds transcripts, not genes. {_TX2GENE_HINT}")


def sum_transcripts(
    runs: Iterable[tuple[str, TranscriptEstimates]], tx2gene: pd.Series
) -> GeneEstimates:
    """Compute length-scaled TPM counts, as tximport does with "lengthScaledTPM".

    `runs` pairs sample names with estimates, and runs of one sample are pooled. `tx2gene` holds
    gene IDs by transcript ID. A gene's count is its TPM times its average transcript length over
    all samples, scaled to the sample's total, so that an isoform switch does not change it.
    """
    transcripts = None
    sums: dict[str, FloatArray] = {}  # per sample: count, abundance, abundance x length by gene
    run_lengths = []
    for sample, run in runs:
        if transcripts is None:
            transcripts = run.transcripts
            codes, genes = _map_transcripts(transcripts, run.counts, tx2gene)
        run = _align_transcripts(run, transcripts, sample)
        abundance = run.tpm * run.counts.sum()  # weights pooled runs by their depth
        columns = (run.counts, abundance, abundance * run.effective_lengths, run.effective_lengths)
        by_gene = np.array([np.bincount(codes + 1, column)[1:] for column in columns])
        sums[sample] = sums.get(sample, 0) + by_gene[:3]
        run_lengths.append(by_gene[3])
    counts, abundance, weighted_lengths = np.stack(list(sums.values()), axis=-1)
    default_lengths = np.mean(run_lengths, axis=0) / np.bincount(codes + 1)[1:]
    lengths = _average_lengths(weighted_lengths, abundance, default_lengths)
    scaled = abundance * lengths[:, None]
    scaled *= counts.sum(axis=0) / np.maximum(scaled.sum(axis=0), np.finfo(float).tiny)
    lengths[lengths <= 0] = np.nan  # RSEM's value for transcripts shorter than the fragments
    return GeneEstimates(pd.DataFrame(scaled, genes, list(sums)), pd.Series(lengths, genes))


def sum_transcript_rows(body: Body, label: str, mapping: pd.DataFrame | None) -> Body:
    """Sum a count table's rows to genes if they are transcripts; otherwise return `body`.

    `mapping` is the result of `read_tx2gene`.
    """
    texts = dict(body.texts)
    ids = texts["gene"]
    transcripts = texts.pop("transcript", ids)
    if not transcripts.equals(ids):  # the table names each transcript's gene
        if ids.n_unique() == len(ids) or transcripts.n_unique() < len(ids):
            return body
        texts["gene"] = transcripts.zip_with(ids.is_in(["", *MISSING_VALUES]), ids)
    elif "transcript" not in body.texts and not _are_transcripts(ids, mapping):
        return body
    elif mapping is None:
        _require_one_row_per_gene(ids, texts.get("symbol"), label)
        return body
    else:
        codes, genes = _map_transcripts(ids, body.values.sum(axis=1), mapping["gene"])
        texts = {  # code -1 selects the final None
            name: pl.Series([*values, None]).gather(codes)
            for name, values in (("gene", genes), ("symbol", get_gene_symbols(mapping, genes)))
        }
    logger.warning(
        "%s: transcripts are summed to genes. A table of counts does not allow the correction for "
        "changes in transcript length; for that, give the quantifier's own files.",
        label,
    )
    codes, _ = pd.factorize(texts["gene"].to_numpy())
    sums = pd.DataFrame(body.values[codes >= 0]).groupby(codes[codes >= 0]).sum().to_numpy()
    first = np.unique(codes, return_index=True)[1][-len(sums) :]
    gene_texts = {name: cells.gather(first) for name, cells in texts.items() if name != "length"}
    return Body(body.row_numbers[first], gene_texts, sums)


def get_gene_symbols(mapping: pd.DataFrame, genes: pd.Index) -> pd.Series:
    symbols = mapping[mapping["symbol"] != ""].drop_duplicates("gene").set_index("gene")["symbol"]
    return symbols.reindex(genes, fill_value="").astype(str)


def _are_transcripts(ids: pl.Series, mapping: pd.DataFrame | None) -> bool:
    """Whether most IDs are transcript accessions, or are mapped to genes of other names."""
    subset = ids.gather_every(len(ids) // 1000 + 1)
    is_transcript = subset.str.contains(_TRANSCRIPT_ID).to_numpy()
    if mapping is not None:
        genes = join_ids(subset.to_list(), mapping["gene"])
        is_transcript = is_transcript | (genes.notna() & (genes != genes.index)).to_numpy()
    return bool(is_transcript.sum() * 2 > len(subset))


def _require_one_row_per_gene(ids: pl.Series, symbols: pl.Series | None, label: str) -> None:
    """Tables that represent each gene by one transcript, usually RefSeq's, are accepted."""
    named = symbols.filter(symbols != "") if symbols is not None else pl.Series([])
    if len(named) and named.n_unique() >= 0.9 * len(named):
        return
    if len(named) or not ids[:1000].str.contains(r"^[NX][MR]_").any():
        raise InputError(
            f"{label} has a row for each transcript ({format_values(ids[:3])}), not each gene. "
            f"{_TX2GENE_HINT} With HOMER, count again with -condenseGenes instead."
        )
    logger.warning(
        "%s: the rows are RefSeq transcripts, and each is tested as a gene. If a gene can have "
        "several rows, set `tx2gene` to sum them.",
        label,
    )


def _map_transcripts(
    transcripts: pl.Series, counts: FloatArray, tx2gene: pd.Series
) -> tuple[IntArray, pd.Index]:
    """Return each transcript's index in the sorted gene IDs (-1: no gene), and those IDs."""
    codes, genes = pd.factorize(join_ids(transcripts.to_list(), tx2gene), sort=True)
    if (is_unmapped := codes < 0).any():
        fraction = counts[is_unmapped].sum() / max(counts.sum(), 1)
        message = (
            f"{is_unmapped.sum():,} of {len(codes):,} transcripts, with {fraction:.1%} of the "
            f"reads, have no gene in `tx2gene`: {format_values(transcripts.filter(is_unmapped), 3)}"
        )
        if fraction > _MAX_UNMAPPED_FRACTION or genes.empty:
            raise InputError(
                f"{message}. Its transcripts are {format_values(tx2gene.index, 3)}. {_TX2GENE_HINT}"
            )
        logger.warning("%s. They are left out.", message)
    return codes, pd.Index(genes, name="gene", dtype=str)


def _align_transcripts(
    run: TranscriptEstimates, transcripts: pl.Series, sample: str
) -> TranscriptEstimates:
    if run.transcripts.equals(transcripts):
        return run
    if not run.transcripts.sort().equals(transcripts.sort()):
        differing = sorted(set(run.transcripts) ^ set(transcripts))
        raise InputError(
            f"Sample {sample!r} and the first sample list different transcripts: "
            f"{format_values(differing, 5)} are in only one. Quantify all samples with one index, "
            "and check that no file is truncated."
        )
    order = run.transcripts.arg_sort().to_numpy()[transcripts.arg_sort().arg_sort().to_numpy()]
    values = (column[order] for column in (run.counts, run.tpm, run.effective_lengths))
    return TranscriptEstimates(transcripts, *values)


def _average_lengths(
    weighted_lengths: FloatArray, abundance: FloatArray, default_lengths: FloatArray
) -> FloatArray:
    """Average the abundance-weighted lengths (genes x samples) over samples.

    A sample without abundance takes the geometric mean of the gene's other samples, and a gene
    without any takes `default_lengths`.
    """
    is_expressed = abundance > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        lengths = weighted_lengths / abundance
        log_mean = np.log(lengths).sum(axis=1, where=is_expressed) / is_expressed.sum(axis=1)
    imputed = np.where(is_expressed.any(axis=1), np.exp(log_mean), default_lengths)
    return np.where(is_expressed, lengths, imputed[:, None]).mean(axis=1)
