"""Resolve an annotation row to its transcripts and genes, by attributes and GFF3 Parent links."""

import re
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from reads2de.annotation.rows import Rows
from reads2de.core.errors import InputError

_GENE_KEYS = ("gene_id", "geneID")
_SYMBOL_KEYS = ("gene_name", "gene_symbol", "gene", "ref_gene_name", "ref_gene_id")
_BIOTYPE_KEYS = ("gene_biotype", "gene_type", "biotype")
GTF_KEYS = (*_GENE_KEYS, *_SYMBOL_KEYS, *_BIOTYPE_KEYS, "transcript_id", "locus_tag")
GFF3_KEYS = (*GTF_KEYS, "Parent", "Derives_from", "ID", "Name")
_MAX_DEPTH = 100
_UNSAFE_CHARACTER = re.compile(r'["\x00-\x1f]')


class Role(IntEnum):
    """What a row's type says about transcribed sequence, from most to least specific."""

    EXON = 0
    EXON_PART = 1  # CDS, UTR or codon
    TRANSCRIPT = 2
    GENE = 3
    OTHER = 4


# Sequence Ontology names are regular enough to be matched by their endings.
_ROLE_PATTERNS = {
    Role.EXON: r"(.*_)?exon(_region|_of_single_exon_gene)?",
    Role.EXON_PART: r"(.*_)?cds(_fragment|_region)?|.*utr(_region|[35])?|(start|stop)_codon",
    Role.TRANSCRIPT: r".*(rna|rna_te_gene|transcript|gene_segment)|(.*_)?ribozyme",
    Role.GENE: r".*gene|blocked_reading_frame",
}


class Owner(NamedTuple):
    gene: str
    transcript: str
    symbol: str
    biotype: str
    is_anonymous: bool = False  # no gene is named, so `gene` is the row's own ID or its Parent


def classify_rows(rows: Rows) -> np.ndarray:
    """Return each row's Role."""

    def classify_type(name: str) -> Role:
        matches = (role for role, pattern in _ROLE_PATTERNS.items() if re.fullmatch(pattern, name))
        return next(matches, Role.OTHER)

    roles = [classify_type(label.strip().lower()) for label in rows.type.labels]
    return np.array(roles, np.int8)[rows.type.codes]


class ParentResolver:
    def __init__(self, rows: Rows, roles: np.ndarray) -> None:
        self._rows, self._roles = rows, roles
        self._is_gff3 = "ID" in rows.attributes
        self._owners: dict[int, Owner] = {}
        # Keyed by contig too, because concatenated files repeat their IDs.
        self._rows_by_id: dict[tuple[int, str], int] = {}
        if self._is_gff3:
            ids = rows.attributes["ID"]
            # TAIR names the protein as a second parent of its CDS rows.
            is_protein = rows.type.equals("protein") | rows.type.equals("polypeptide")
            named = np.flatnonzero((ids.codes >= 0) & (roles > Role.EXON_PART) & ~is_protein)[::-1]
            names = map(str.strip, ids.get_labels(named))
            keys = zip(rows.contig.codes[named].tolist(), names, strict=True)
            self._rows_by_id = dict(zip(keys, named.tolist(), strict=True))

    def find_owners(self, row: int) -> list[Owner]:
        """Return one Owner for each transcript that `row` belongs to or is."""
        if self._is_gff3 and self._roles.item(row) > Role.EXON_PART:
            return [self._resolve_transcript(row)]
        parents = self._list_parents(row)
        parent_rows = [self._find_row(row, parent) for parent in parents]
        if owners := [self._resolve_transcript(r) for r in parent_rows if r is not None]:
            return owners
        symbol = self._get_text(row, *_SYMBOL_KEYS)
        transcript = self._get_text(row, "transcript_id")
        gene = self._get_text(row, *_GENE_KEYS, "locus_tag") or symbol or transcript
        fallback = self._clean_text(parents[0]) if parents else self._get_text(row, "ID")
        transcript = transcript or (fallback if parents else gene or fallback)
        biotype = self._get_text(row, *_BIOTYPE_KEYS) or self._infer_biotype(row)
        return [Owner(gene or fallback, transcript, symbol, biotype, is_anonymous=not gene)]

    def _resolve_transcript(self, row: int) -> Owner:
        if row not in self._owners:
            root, root_id = self._find_root_gene(row)
            symbol = self._get_text(root, *_SYMBOL_KEYS, "Name")
            gene = self._get_text(root, *_GENE_KEYS) or self._strip_prefix(root, root_id)
            gene = gene or self._get_text(root, "locus_tag") or symbol
            transcript = self._get_text(row, "transcript_id") or self._strip_prefix(
                row, self._get_raw(row, "ID")
            )
            biotype = self._get_text(root, *_BIOTYPE_KEYS) or self._infer_biotype(row)
            self._owners[row] = Owner(gene, transcript or gene, symbol, biotype)
        return self._owners[row]

    def _find_root_gene(self, row: int) -> tuple[int, str]:
        """Return the row and ID of the gene above `row`, or else of its last ancestor."""
        for _ in range(_MAX_DEPTH):
            parents = self._list_parents(row)
            parent_row = self._find_row(row, parents[0]) if parents else row
            if parent_row is None:
                return row, parents[0]
            # The parent of a gene, such as an operon or a transposon, may hold several genes.
            if parent_row == row or self._roles[row] == Role.GENE != self._roles[parent_row]:
                return row, self._get_raw(row, "ID")
            row = parent_row
        raise InputError(
            f"{self._rows.path}, line {self._rows.line[row]}: the Parent links of "
            f"{self._get_text(row, 'ID')} form a cycle. Correct them."
        )

    def _infer_biotype(self, row: int) -> str:
        row_type = self._rows.type.labels[self._rows.type.codes.item(row)].strip()
        if row_type == "mRNA":
            return "protein_coding"
        is_generic = self._roles.item(row) <= Role.EXON_PART or row_type in ("gene", "transcript")
        return "" if is_generic else row_type

    def _strip_prefix(self, row: int, name: str) -> str:
        """Ensembl and RefSeq prefix the IDs that have no prefix in their GTF files."""
        bare = re.sub(r"^(gene[:-]|transcript:|rna-)(?=.)", "", name)
        return self._clean_text(bare if self._find_row(row, bare) is None else name)

    def _find_row(self, neighbour: int, name: str) -> int | None:
        return self._rows_by_id.get((self._rows.contig.codes.item(neighbour), name))

    def _list_parents(self, row: int) -> list[str]:
        names = self._get_raw(row, "Parent")
        if not names and self._roles.item(row) == Role.TRANSCRIPT:
            names = self._get_raw(row, "Derives_from")  # miRBase's link to the precursor
        return [name.strip() for name in names.split(",") if name.strip()]

    def _get_raw(self, row: int, key: str) -> str:
        column = self._rows.attributes.get(key)
        if column and column.labels and (code := column.codes.item(row)) >= 0:
            return column.labels[code].strip()
        return ""

    def _get_text(self, row: int, *keys: str) -> str:
        """Return the first non-empty value of `keys`."""
        for key in keys:
            if (raw := self._get_raw(row, key)) and (text := self._clean_text(raw)):
                return text
        return ""

    def _clean_text(self, text: str) -> str:
        text = (unquote(text) if self._is_gff3 else text).strip().strip('"').strip()
        if text.isprintable() and '"' not in text:
            return text
        return _UNSAFE_CHARACTER.sub(lambda match: quote(match[0]), text)
