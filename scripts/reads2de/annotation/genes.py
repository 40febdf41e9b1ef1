"""Build gene models from any provider's GTF or GFF3. docs/counting.md gives the rules."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from reads2de.annotation.index import Intervals
from reads2de.annotation.intervals import add_clusters, drop_overlapping, merge_intervals
from reads2de.annotation.parents import (
    GFF3_KEYS,
    GTF_KEYS,
    Owner,
    ParentResolver,
    Role,
    classify_rows,
)
from reads2de.annotation.rows import CHUNK_BYTES, Column, Rows, read_rows
from reads2de.core.compression import open_input
from reads2de.core.errors import InputError

_FIRST_ATTRIBUTE = re.compile(rb"^(?!#)(?:[^\t\r\n]*\t){8} *[^\s=;]+([= ])", re.MULTILINE)
_MAX_SHARED_EXON_FRACTION = 0.2
_MIN_GENES_TO_REJECT = 100  # in a smaller file, such as a virus's, genes may well share exons


class GeneModels(NamedTuple):
    exons: pl.DataFrame  # contig, start, end, strand, gene, transcript
    genes: pl.DataFrame  # gene, symbol, contig, biotype; sorted by gene
    skipped_rows: dict[str, int]  # by type
    excluded_gene_count: int

    def get_intervals(self) -> Intervals:
        def encode_column(name: str) -> Column:
            labels = self.exons[name].unique().sort()
            codes = self.exons[name].cast(pl.Enum(labels)).to_physical().cast(pl.Int32)
            return Column(codes.to_numpy(), labels.to_list())

        start, end, strand = (self.exons[name].to_numpy() for name in ("start", "end", "strand"))
        return Intervals(encode_column("contig"), start, end, strand, encode_column("gene"))


def read_gene_models(
    path: Path, filter_exons: Callable[[pl.DataFrame], pl.DataFrame] = lambda exons: exons
) -> GeneModels:
    """`filter_exons` removes exons before genes are named, such as those of duplicated sequence."""
    is_gff3 = _is_gff3(path)
    rows = read_rows(path, (), GFF3_KEYS if is_gff3 else GTF_KEYS, quoted=not is_gff3)
    roles = classify_rows(rows)
    rows.check_coordinates((roles == Role.EXON) | rows.type.equals("CDS"))
    rows.check_quotes(rows.line == rows.line.max(initial=0))  # there it means truncation
    roles[(rows.start < 0) | (rows.end <= rows.start)] = Role.OTHER
    if (roles == Role.OTHER).all():
        raise InputError(
            f"{path} has no rows of type exon, CDS, transcript or gene (column 3). Give a gene "
            "annotation in GTF or GFF3 format."
        )
    parts, transcripts = _resolve_rows(rows, roles)
    types = rows.type
    del rows  # the largest object
    exons = _select_exons(parts)
    is_skipped = roles == Role.OTHER
    is_skipped[parts.join(exons, "gene", "anti")["row"].to_numpy()] = True
    skipped_counts = np.bincount(types.codes[is_skipped], minlength=len(types.labels))
    skipped = sorted(zip(types.labels, skipped_counts.tolist(), strict=True))

    exons = exons.select("start", "end", "strand", key="transcript").join(transcripts, "key")
    gene_count = exons["gene"].n_unique()
    exons = filter_exons(exons)
    if exons.is_empty():
        raise InputError(f"{path} has no gene on the primary assembly. Check the annotation.")
    excluded_gene_count = gene_count - exons["gene"].n_unique()
    exons = _split_distinct_loci(_group_isoforms(exons, path)).sort("key", "start")
    genes = exons.group_by("gene").agg(
        col("symbol").drop_nulls().unique(maintain_order=True).str.join(","),
        col("contig").first(),
        col("biotype").drop_nulls().first().fill_null(""),
    )
    return GeneModels(
        exons.select("contig", "start", "end", "strand", "gene", "transcript"),
        genes.sort("gene"),
        {name: count for name, count in skipped if count},
        excluded_gene_count,
    )


def read_annotation_contigs(path: Path) -> dict[str, int]:
    """Return the end of the last exon on each contig."""
    ends = read_gene_models(path).exons.group_by("contig").agg(col("end").max())
    return dict(ends.sort("contig").iter_rows())


def _is_gff3(path: Path) -> bool:
    """Decide by the first attribute, because file names and version lines are often wrong."""
    with open_input(path) as stream:
        match = _FIRST_ATTRIBUTE.search(stream.read(CHUNK_BYTES).replace(b"\r", b"\n"))
    return match is not None and match[1] == b"="


def _resolve_rows(rows: Rows, roles: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return one row per annotation row and owner, with integer keys, and the transcripts."""
    selected = np.flatnonzero(roles != Role.OTHER)
    # Consecutive parts with the same attributes are resolved once.
    is_span = roles[selected] > Role.EXON_PART
    is_run_start = is_span | np.append(True, is_span[:-1])
    if parent := rows.attributes.get("Parent"):
        is_run_start |= parent.codes[selected] < 0
    for key, column in (rows.attributes | {"contig": rows.contig}).items():
        if key not in ("ID", "Name"):
            is_run_start[1:] |= np.diff(column.codes[selected]) != 0
    resolver, contigs = ParentResolver(rows, roles), [name.strip() for name in rows.contig.labels]
    owners = pl.DataFrame(
        [
            (run, roles.item(row), contigs[rows.contig.codes.item(row)], *owner)
            for run, row in enumerate(selected[is_run_start].tolist(), start=1)
            for owner in resolver.find_owners(row)
        ],
        schema=["run", "role", "contig", *Owner._fields],
        orient="row",
    ).with_row_index("owner")
    owners = owners.with_columns(col("symbol", "biotype").replace("", None))
    # RefSeq's GTF files give the biotype in the gene's row only.
    gene_rows = owners.filter(role=Role.GENE).unique(["contig", "gene"], keep="first")
    owners = owners.join(gene_rows, ["contig", "gene"], "left", maintain_order="left").with_columns(
        symbol=pl.coalesce("symbol", "symbol_right"),
        biotype=pl.coalesce("biotype_right", "biotype"),
        key=col("owner").min().over("contig", "gene", "transcript"),
    )
    transcripts = owners.group_by("key").agg(
        col("contig", "gene", "transcript").first(), col("symbol", "biotype").drop_nulls().first()
    )
    keys = owners.select(
        "run",
        "is_anonymous",
        has_id=col("gene") != "",
        transcript="key",
        gene=col("owner").min().over("contig", "gene"),
        contig=col("owner").min().over("contig"),
    )
    columns = {"role": roles, "start": rows.start, "end": rows.end, "strand": rows.strand}
    parts = pl.DataFrame({name: values[selected] for name, values in columns.items()})
    parts = parts.with_columns(row=selected.astype(np.uint32), run=np.cumsum(is_run_start)).join(
        keys, "run"
    )

    anonymous_exons = parts.filter("is_anonymous", role=Role.EXON)["row"]
    if 2 * len(anonymous_exons) > np.count_nonzero(roles == Role.EXON):
        raise InputError(
            f"{rows.path}, line {rows.line[anonymous_exons.to_numpy().min()]}: the row names no "
            "gene, like most exons. Each needs a gene_id (GTF), or a Parent that is the ID of "
            "another row (GFF3). Give the provider's complete file."
        )
    coding = parts.filter(rows.type.equals("CDS")[parts["row"].to_numpy()])["transcript"].unique()
    default_biotype = pl.when(col("key").is_in(coding.implode())).then(pl.lit("protein_coding"))
    return parts.drop("run"), transcripts.with_columns(col("biotype").fill_null(default_biotype))


def _select_exons(parts: pl.DataFrame) -> pl.DataFrame:
    """Take each transcript's exons from its most specific rows."""
    parts = parts.filter("has_id")
    exons, exon_parts, transcripts, genes = (parts.filter(role=role) for role in list(Role)[:4])
    exons = pl.concat([exons, drop_overlapping(exon_parts, exons, ["transcript"])])
    exons = _extend_to_transcript_ends(exons, transcripts)

    # A row that names no gene is a gene, unless it is another model of a named one.
    named, anonymous = exons.filter(~col("is_anonymous")), exons.filter("is_anonymous")
    disjoint = drop_overlapping(anonymous, named, ["contig", "strand"])
    overlapping = anonymous.join(disjoint, "row", "anti")
    exons = pl.concat([named, anonymous.join(overlapping, "gene", "anti")])

    for spans, key in ((transcripts, "transcript"), (genes, "gene")):
        spans = drop_overlapping(spans.join(exons, key, "anti"), exons, ["gene"])
        # A span around other genes' exons is a locus such as IGH, or a copy without Parent links.
        middle = (col("start") + col("end")) // 2
        midpoints = exons.select("contig", "strand", start=middle, end=middle + 1)
        exons = pl.concat([exons, drop_overlapping(spans, midpoints, ["contig", "strand"])])
    return merge_intervals(exons, ["transcript", "strand"])


def _extend_to_transcript_ends(exons: pl.DataFrame, transcripts: pl.DataFrame) -> pl.DataFrame:
    """Add the UTRs that a transcript row implies, where the transcript has no exon rows."""
    bounds = transcripts.join(exons.filter(role=Role.EXON), "transcript", "anti")
    # An ID with several rows has no single extent.
    bounds = bounds.filter(col("transcript").is_unique())
    bounds = bounds.select("transcript", outer_start="start", outer_end="end")
    is_first = col("start") == col("start").min().over("transcript")
    is_last = col("end") == col("end").max().over("transcript")
    return (
        exons.join(bounds, "transcript", "left")
        .with_columns(
            start=pl.min_horizontal("start", pl.when(is_first).then("outer_start")),
            end=pl.max_horizontal("end", pl.when(is_last).then("outer_end")),
        )
        .select(exons.columns)
    )


def _group_isoforms(exons: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Regroup a file whose gene IDs name transcripts or proteins: most reads would be ambiguous."""
    locus = ["contig", "start", "end", "strand"]
    shared_count = exons.n_unique([*locus, "gene"]) - exons.n_unique(locus)
    if shared_count <= _MAX_SHARED_EXON_FRACTION * len(exons):
        return exons
    if (exons["symbol"] != exons["gene"]).any():
        return exons.with_columns(gene=pl.coalesce("symbol", "gene"))
    is_by_transcript = (exons["gene"] == exons["transcript"]).all()
    if is_by_transcript or exons["gene"].n_unique() >= _MIN_GENES_TO_REJECT:
        raise InputError(
            f"{path} gives isoforms their own gene IDs, as UCSC's Table Browser and knownGene do, "
            "so reads in shared exons would be lost as ambiguous. Use a file that names genes, "
            "such as UCSC's ncbiRefSeq.gtf.gz."
        )
    return exons


def _split_distinct_loci(exons: pl.DataFrame) -> pl.DataFrame:
    """Split a gene ID that has several symbols, as StringTie's do, or is on several contigs.

    Transcripts that overlap stay together, because their reads would be ambiguous.
    """
    exons = exons.with_columns(name=pl.coalesce("symbol", "transcript"))
    has_several_symbols = col("symbol").drop_nulls().n_unique() > 1
    # An ID that is its own symbol, as in UCSC's files, names the copies of one gene.
    has_several_contigs = (col("contig").n_unique() > 1) & col("symbol").ne_missing(
        col("gene")
    ).all()
    genes = exons.group_by("gene").agg(is_split=has_several_symbols | has_several_contigs)
    spans = (
        exons.join(genes.filter("is_split"), "gene", "semi")
        .group_by("gene", "contig", "name")
        .agg(col("start").min(), col("end").max(), col("symbol").first())
        .sort("name")
    )
    spans = add_clusters(spans, ["gene", "contig"]).with_columns(
        first_symbol=col("symbol").min().over("cluster")
    )
    is_symbol_unique = col("cluster").n_unique().over("gene", "first_symbol") == 1
    position = pl.format("{}:{}", "contig", col("start").min().over("cluster") + 1)
    suffix = pl.coalesce(pl.when(is_symbol_unique).then("first_symbol"), position)
    is_first_unnamed = col("first_symbol").is_null() & (
        col("cluster") == col("cluster").min().over("gene")
    )
    is_split = (col("cluster").n_unique().over("gene") > 1) & ~is_first_unnamed
    new_ids = spans.select(
        "gene", "contig", "name", new_id=pl.when(is_split).then(pl.format("{}:{}", "gene", suffix))
    )
    exons = exons.join(new_ids, ["gene", "contig", "name"], "left")
    return exons.with_columns(gene=pl.coalesce("new_id", "gene")).drop("name", "new_id")
