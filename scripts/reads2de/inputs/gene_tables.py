"""Read tables that annotate genes or transcripts, and join them to a study's IDs."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.core.limits import ANNOTATION_TABLE_LIMITS
from reads2de.core.tsv import unescape_formula
from reads2de.inputs.gene_headers import (
    GENERIC_ID_HEADER,
    ID_HEADER,
    MISSING_VALUES,
    SYMBOL_HEADER,
    TRANSCRIPT_HEADER,
    find_headers,
    is_gene_header,
)
from reads2de.inputs.table import Table, is_comment, read_tables, split_cells, split_header
lazy from reads2de.annotation.genes import read_gene_models

# Only these accessions have versions; in AT1G01010.1 or SPAC212.11 the number is part of the ID.
_VERSIONED_ID = re.compile(r"(ENS[A-Z]*[GT]\d+|[NX][MR]_\d+)\.\d+(?:_\d+)?")
_OTHER_HEADER = re.compile(r".*(description|type|chrom|length|synonym|transcript|protein).*")
_ANNOTATION_NAME = re.compile(r"\.(gtf|gff3?)(\.\w+)?$", re.I)


def strip_version(name: str) -> str:
    """Remove the version of an Ensembl or RefSeq accession."""
    return match[1] if (match := _VERSIONED_ID.fullmatch(name)) else name


def join_ids(ids: Iterable[str], values: pd.Series) -> pd.Series:
    """Look up `ids` in the index of `values`: exactly, else without version or '|' suffix.

    The result is indexed by `ids`, and NaN where there is no match.
    """

    def normalize_id(name: str) -> str:
        return strip_version(
            name.partition("|")[0].removeprefix("transcript:").removeprefix("rna-")
        )

    pairs = list(zip(values.index.tolist(), values.tolist(), strict=True))[::-1]  # the first wins
    exact, normalized = dict(pairs), {normalize_id(name): value for name, value in pairs}
    names = list(ids)
    joined = [exact[n] if n in exact else normalized.get(normalize_id(n)) for n in names]
    return pd.Series(joined, pd.Index(names, dtype=str), dtype=values.dtype)


def read_text_columns(table: Table, header_row: int | None = None) -> pd.DataFrame:
    """Return the rows below the header as text, indexed by row number; missing values are "".

    By default the header is the widest of the first rows that name a column of genes. If there is
    none, the columns are named "".
    """
    head = [(number, split_cells(line.removeprefix("#"))) for number, line in table.head]
    if header_row is None:
        candidates = [row for row in head[:30] if any(map(is_gene_header, row[1]))]
        header_row = max(candidates, key=lambda row: sum(map(bool, row[1])), default=(0,))[0]
    lines = {n: line for n, line in table.read_rows() if n > header_row and not is_comment(line)}
    headers = [""] * max(len(cells) for _, cells in head)
    if header_row:
        first_lines = [line for line in list(lines.values())[:100] if "\t" in line.strip()]
        headers = split_header(dict(table.head)[header_row], first_lines)
    padding = [""] * len(headers)
    rows = [(split_cells(line) + padding)[: len(headers)] for line in lines.values()]
    frame = pd.DataFrame(rows, list(lines), headers, dtype=object)
    if any(line.startswith("'") or "\t'" in line for line in lines.values()):
        frame = frame.map(unescape_formula)
    return frame.mask(frame.isin(MISSING_VALUES), "").astype(str)


def read_gene_table(path: Path) -> pd.DataFrame:
    """Read a table that has IDs and at least one more column, as `read_text_columns` does."""
    frame = read_text_columns(read_tables(path, ANNOTATION_TABLE_LIMITS)[0])
    if frame.ne("").any().sum() < 2:
        raise InputError(f"{path} needs two columns, such as the gene ID and its symbol.")
    return frame


def read_symbols(path: Path, genes: Iterable[str]) -> pd.Series:
    """Return the symbol of each of `genes` that the table lists.

    The header identifies the symbol column. The ID column is the one that matches most genes.
    """
    frame = read_gene_table(path)
    headers, genes = list(frame.columns), list(genes)
    symbol_columns = find_headers(headers, SYMBOL_HEADER)
    keys = {strip_version(gene.partition("|")[0]) for gene in genes}

    def count_matches(column: int) -> int:
        cells = frame.iloc[:, column].unique().tolist()
        return len(keys.intersection(strip_version(cell.partition("|")[0]) for cell in cells))

    id_column = max(range(len(headers)), key=count_matches)
    if not count_matches(id_column):
        raise InputError(
            f"No column of {path} holds the study's gene IDs, such as {format_values(genes[:3])}. "
            "Give a table of symbols for that kind of ID, or remove the setting `symbols`."
        )
    others = [i for i in range(len(headers)) if i != id_column and frame.iloc[:, i].ne("").any()]
    symbol_columns += [i for i in find_headers(headers, re.compile("gene|name")) if i in others]
    if len(others) == 1 and others[0] not in find_headers(
        headers, ID_HEADER, TRANSCRIPT_HEADER, _OTHER_HEADER
    ):
        symbol_columns += others
    elif not any(headers):  # as in 10x's features.tsv and nf-core's tx2gene.tsv
        symbol_columns += [index for index in others if index > id_column]
    if not symbol_columns:
        raise InputError(
            f"{path} has no column of gene symbols; its columns are {format_values(headers)}. "
            "Give that column the header 'symbol'."
        )
    symbols = frame.iloc[:, symbol_columns[0]].set_axis(frame.iloc[:, id_column])
    return join_ids(genes, symbols[symbols != ""]).dropna().rename("symbol").rename_axis("gene")


def read_tx2gene(path: Path) -> pd.DataFrame:
    """Return `gene` and `symbol` by transcript ID, from a table or a GTF or GFF3 annotation."""
    if _ANNOTATION_NAME.search(path.name):
        return _read_annotation_transcripts(path)
    frame = read_gene_table(path)
    headers = list(frame.columns)
    filled = [index for index in range(len(headers)) if frame.iloc[:, index].ne("").any()]
    symbols = find_headers(headers, SYMBOL_HEADER)
    transcripts = find_headers(headers, TRANSCRIPT_HEADER)
    genes = find_headers(headers, ID_HEADER, GENERIC_ID_HEADER) + symbols
    if not transcripts and not genes:  # RSEM's map has the gene first
        transcripts = sorted(filled[:2], key=lambda index: -frame.iloc[:, index].nunique())
        symbols = filled[2:]
    named = [index for index in filled if index not in genes and headers[index]]
    transcript = (transcripts or named or filled)[0]
    gene = next(index for index in genes + filled if index != transcript)
    mapping = pd.DataFrame(
        {"gene": frame.iloc[:, gene], "symbol": frame.iloc[:, symbols[0]] if symbols else ""}
    ).set_axis(frame.iloc[:, transcript].rename("transcript"))
    mapping = mapping[(mapping["gene"] != "") & (mapping.index != "")]
    pairs = mapping["gene"].reset_index().drop_duplicates()
    if len(repeated := pairs.loc[pairs["transcript"].duplicated(), "transcript"]):
        raise InputError(
            f"{path} gives transcript {quote_value(repeated.iloc[0])} more than one gene. Put the "
            "transcript IDs under the header 'transcript_id' and the gene IDs under 'gene_id'."
        )
    return mapping[~mapping.index.duplicated()]


def _read_annotation_transcripts(path: Path) -> pd.DataFrame:
    models = read_gene_models(path)
    pairs = models.exons.select("transcript", "gene").unique("transcript", maintain_order=True)
    table = pairs.join(models.genes.select("gene", "symbol"), "gene", maintain_order="left")
    return pd.DataFrame(table.to_dict(as_series=False)).set_index("transcript")
