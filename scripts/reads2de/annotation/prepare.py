"""Convert a study's annotation to the files that aligners and counters read."""

import logging
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

from reads2de.annotation.duplicates import find_duplicated_sequence, is_alternate_contig
from reads2de.annotation.genes import GeneModels, read_gene_models
from reads2de.annotation.genome import MASK_FILE, Mask
from reads2de.annotation.index import INDEX_FILE, build_index
from reads2de.annotation.intervals import merge_intervals
from reads2de.annotation.kernels.layout import MINUS, PLUS
from reads2de.annotation.reference import REFERENCE_FILE, build_reference_record
from reads2de.annotation.sequences import compute_gc_fractions
from reads2de.core.cache import get_cached_result
from reads2de.core.files import write_atomically, write_json
from reads2de.core.tsv import read_tsv, write_tsv

logger = logging.getLogger(__name__)

_MIN_INTRON_LENGTH = 5  # shorter gaps correct frameshifts and are not spliced


def prepare_annotation(source: Path, directory: Path, genome: Path | None = None) -> None:
    """Write the gene models, the counter's index and their records into `directory`.

    Give `genome` if reads will be aligned to an index of it. Its duplicated sequence then goes
    into the mask that `read_genome_chunks` applies, and the exons there are left out.
    """
    mask = Mask(masked_regions=[], excluded_contigs=[])
    if genome:
        mask = get_cached_result("mask", [genome], partial(find_duplicated_sequence, genome))
        models = read_gene_models(source, partial(_drop_duplicated_exons, mask))
    else:
        models = read_gene_models(source)
    index = build_index(models.get_intervals(), source)
    with write_atomically(directory / INDEX_FILE) as temporary_path:
        index.save(temporary_path)
    exons = _build_exon_table(models)
    _write_columns(_format_gtf(exons), directory / "exons.gtf")
    _write_columns(_list_splice_sites(exons), directory / "splice_sites.txt")
    write_tsv(_build_gene_table(models, genome), directory / "genes.tsv")
    transcripts = exons.select("transcript", "gene").unique(maintain_order=True)
    write_tsv(pd.DataFrame(transcripts.to_dict(as_series=False)), directory / "transcripts.tsv")
    record = build_reference_record(source, mask, models.excluded_gene_count, models.skipped_rows)
    write_json(directory / MASK_FILE, mask)
    write_json(directory / REFERENCE_FILE, record)
    for note in record["notes"]:
        logger.info(note)


def read_gene_attributes(directory: Path) -> pd.DataFrame:
    """Return contig, biotype, length and any gc_fraction by gene, from a prepared annotation."""
    table = read_tsv(directory / "genes.tsv", text=("symbol", "contig", "biotype"), index=True)
    return table.drop(columns="symbol")


def _drop_duplicated_exons(mask: Mask, exons: pl.DataFrame) -> pl.DataFrame:
    # An annotation may have alternate contigs that its genome lacks.
    contigs = set(exons["contig"].unique())
    alternates = {name for name in contigs if is_alternate_contig(name, contigs)}
    excluded = {*mask["excluded_contigs"], *(alternates if alternates != contigs else ())}
    is_dropped = pl.col("contig").is_in(list(excluded)) if excluded else pl.lit(False)
    for region in mask["masked_regions"]:
        is_within = (pl.col("start") >= region["start"] - 1) & (pl.col("end") <= region["end"])
        is_dropped |= is_within & (pl.col("contig") == region["contig"])
    return exons.filter(~is_dropped)


def _build_gene_table(models: GeneModels, genome: Path | None) -> pd.DataFrame:
    union = merge_intervals(models.exons.drop("transcript", "strand"), ["gene", "contig"])
    lengths = union.group_by("gene").agg(length=(pl.col("end") - pl.col("start")).sum())
    genes = models.genes.join(lengths, "gene").sort("gene")
    table = pd.DataFrame(genes.to_dict(as_series=False)).set_index("gene")
    if genome:
        table["gc_fraction"] = pd.Series(compute_gc_fractions(genome, union), dtype=float).round(4)
    return table


def _build_exon_table(models: GeneModels) -> pl.DataFrame:
    """Sort the exons by transcript and position. One without a strand is listed on both."""
    table = pl.concat(
        models.exons.filter(pl.col("strand") != opposite).with_columns(strand=pl.lit(sign))
        for sign, opposite in (("+", MINUS), ("-", PLUS))
    )
    # STAR joins all rows with one transcript ID, even across contigs and strands.
    locus = ["transcript", "contig", "strand", "gene"]
    copy = pl.struct(locus).rle_id() + 1
    copy = copy - pl.when(pl.col("transcript").is_first_distinct()).then(copy).forward_fill()
    renamed = pl.when(copy > 0).then(pl.format("{}_copy{}", "transcript", copy))
    return table.sort(*locus, "start", "end").with_columns(
        transcript=renamed.otherwise("transcript")
    )


def _format_gtf(exons: pl.DataFrame) -> pl.DataFrame:
    return exons.select(
        "contig",
        pl.lit("reads2de").alias("source"),
        pl.lit("exon").alias("type"),
        pl.col("start") + 1,
        "end",
        pl.lit(".").alias("score"),
        "strand",
        pl.lit(".").alias("frame"),
        pl.format('gene_id "{}"; transcript_id "{}";', "gene", "transcript").alias("attributes"),
    )


def _list_splice_sites(exons: pl.DataFrame) -> pl.DataFrame:
    """List the zero-based positions that flank each intron, in HISAT2's format."""
    same_transcript = pl.col("transcript") == pl.col("transcript").shift()
    return (
        exons.with_columns(left=pl.col("end").shift() - 1)
        .filter(same_transcript & (pl.col("start") - pl.col("left") > _MIN_INTRON_LENGTH))
        .select("contig", "left", "start", "strand")
        .unique()
        .sort(pl.all())
    )


def _write_columns(table: pl.DataFrame, path: Path) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
        table.write_csv(stream, separator="\t", include_header=False, quote_style="never")
