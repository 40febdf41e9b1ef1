"""Readers for gene sets: GMT files, and the Gene Ontology as OBO with GAF."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from reads2de.core.compression import open_text
from reads2de.core.errors import InputError
from reads2de.core.limits import MB, Limits

# Sizes count tested genes only.
MIN_SET_SIZE = 3
MAX_GO_TERM_SIZE = 2000  # terms near the roots are uninformative

_LIMITS = Limits("a gene set file", size=2_000 * MB, line=8 * MB)
# A spreadsheet quotes whole cells. GMT has no quoting of its own, so any other quote is text.
_CELL = re.compile(r' *"((?:[^"]|"")*+)" *(?:\t|$)|([^\t]*)(?:\t|$)')
_ACCESSION = re.compile(r"[A-Za-z:_-]*\d[\d.]*")  # GO:0006955, R-HSA-168256.3, hsa04110, WP15
_PLACEHOLDERS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")


@dataclass(frozen=True)
class GeneSet:
    source: str  # a GMT file name or a GO namespace
    term: str
    name: str
    members: frozenset[str]
    description: str = ""  # the second cell of a GMT line


@dataclass(frozen=True)
class GeneProduct:
    symbol: str
    synonyms: tuple[str, ...]


@dataclass(frozen=True)
class GeneSets:
    gmt_sets: list[GeneSet]  # members are gene IDs or symbols
    go_sets: list[GeneSet]  # members are keys of `products`
    products: dict[str, GeneProduct]  # by GAF object ID


@dataclass
class _Term:
    name: str = ""
    namespace: str = "ontology"
    parents: list[str] = field(default_factory=list)


def read_gene_sets(
    gmt_paths: Sequence[Path], obo_path: Path | None, gaf_path: Path | None
) -> GeneSets:
    gmt_sets = [*_read_gmt(path) for path in gmt_paths]
    if obo_path is None and gaf_path is None:
        return GeneSets(gmt_sets, [], {})
    if obo_path is None or gaf_path is None:
        raise InputError("GO enrichment needs both `go_ontology` (OBO) and `go_annotations` (GAF).")
    terms, primary_ids = _read_obo(obo_path)
    members, products = _read_gaf(gaf_path, primary_ids)
    if members.keys().isdisjoint(terms):
        raise InputError(f"No term of {gaf_path} is in {obo_path}. Give a matching pair.")
    for term_id in _sort_children_first(terms, obo_path):
        for parent_id in terms[term_id].parents:
            members[parent_id] |= members[term_id]
    go_sets = [
        GeneSet(term.namespace, term_id, term.name, frozenset(members[term_id]))
        for term_id, term in terms.items()
        if members[term_id]
    ]
    return GeneSets(gmt_sets, go_sets, products)


def _read_lines(path: Path) -> Iterator[str]:
    with open_text(path, limits=_LIMITS) as stream:
        yield from stream


def _read_gmt(path: Path) -> list[GeneSet]:
    sets: dict[str, GeneSet] = {}
    for line_number, line in enumerate(_read_lines(path), 1):
        cells = _split_cells(line)
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) <= 2 and cells[-1].startswith('"'):
            raise InputError(
                f"{path}, line {line_number}: the quoted text {cells[-1][:60]!r} continues on the "
                "next line. Remove the line break, because a GMT file has one set per line."
            )
        if len(cells) < 2 or not cells[0]:
            raise InputError(
                f"{path}, line {line_number}: {line.strip()[:60]!r} is not a GMT row. "
                "Expected a set name, a description and gene names, separated by tabs."
            )
        term, description, *genes = cells
        if not (members := frozenset(genes) - {""}):
            continue
        if term in sets and sets[term].members != members:
            raise InputError(f"{path}, line {line_number}: duplicate set name {term!r}. Rename it.")
        sets[term] = GeneSet(path.name, term, description, members, description)
    if not sets:
        raise InputError(f"{path} contains no gene set. Expected a GMT file with one set per line.")
    description_counts = Counter(gene_set.name for gene_set in sets.values())
    return [
        replace(gene_set, name=_choose_name(term, gene_set.name, description_counts))
        for term, gene_set in sets.items()
    ]


def _split_cells(line: str) -> list[str]:
    matches = _CELL.findall(line.rstrip("\r\n") + "\t")[:-1]  # the last is empty, at the end
    return [
        (quoted.replace('""', '"').replace("\t", " ") or text).strip() for quoted, text in matches
    ]


def _choose_name(term: str, description: str, description_counts: Counter[str]) -> str:
    """Return the description, unless it is a placeholder, a URL, a category or an accession."""
    is_placeholder = description.casefold() in _PLACEHOLDERS or "://" in description
    if is_placeholder or description == term or description_counts[description] > 1:
        return term
    return f"{term} ({description})" if _ACCESSION.fullmatch(description) else description


def _read_obo(path: Path) -> tuple[dict[str, _Term], dict[str, str]]:
    """Return the non-obsolete terms by ID, and the primary ID of each `alt_id`."""
    terms: dict[str, _Term] = {}
    primary_ids: dict[str, str] = {}
    stanza, term_id = "", ""
    for line in _read_lines(path):
        if line.startswith("["):
            stanza, term_id = line.strip(), ""
        tag, _, value = line.partition(":")
        if tag == "id" and stanza == "[Term]":
            term_id = value.strip()
            terms[term_id] = _Term()
        elif term_id not in terms:
            continue
        elif tag in ("name", "namespace"):
            setattr(terms[term_id], tag, value.strip())
        elif tag == "alt_id":
            primary_ids[value.strip()] = term_id
        elif tag == "is_a":
            terms[term_id].parents += value.split()[:1]
        elif tag == "relationship" and value.split()[:1] == ["part_of"]:
            terms[term_id].parents += value.split()[1:2]
        elif tag == "is_obsolete" and value.strip() == "true":
            del terms[term_id]
    if not terms:
        raise InputError(f"{path} contains no [Term]. Expected an OBO file such as go-basic.obo.")
    return terms, primary_ids


def _sort_children_first(terms: dict[str, _Term], path: Path) -> list[str]:
    sorter = TopologicalSorter({term_id: term.parents for term_id, term in terms.items()})
    try:
        return [term_id for term_id in sorter.static_order() if term_id in terms][::-1]
    except CycleError as error:
        term_id = error.args[1][0]
        raise InputError(f"{path}: {term_id} is its own ancestor. Use go-basic.obo.") from error


def _read_gaf(
    path: Path, primary_ids: dict[str, str]
) -> tuple[dict[str, set[str]], dict[str, GeneProduct]]:
    """Return the IDs of the products directly annotated to each term, and the products by ID."""
    members: dict[str, set[str]] = defaultdict(set)
    products: dict[str, GeneProduct] = {}
    for line_number, line in enumerate(_read_lines(path), 1):
        if line.startswith("!") or line.isspace():
            continue
        cells = line.split("\t", 11)
        if len(cells) < 12:
            raise InputError(
                f"{path}, line {line_number}: {line.strip()[:60]!r} is not a GAF row. "
                f"Expected 17 tab-separated columns, got {len(cells)}."
            )
        _, product_id, symbol, relation, term_id = map(str.strip, cells[:5])
        if "NOT" in relation.upper().split("|"):
            continue
        members[primary_ids.get(term_id, term_id)].add(product_id)
        if product_id not in products:
            products[product_id] = GeneProduct(symbol, tuple(cells[10].strip().split("|")))
    if not products:
        raise InputError(f"{path} contains no annotation. Expected the organism's GAF file.")
    return members, products
