"""A human-sized annotation, written as Ensembl writes its GTF files."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

CONTIGS = [*map(str, range(1, 23)), "X", "Y"]
CONTIG_BASES = 130_000_000

type Exons = list[tuple[int, int]]


class Transcripts(NamedTuple):
    """Transcript t has the exons first[t] to first[t + 1]."""

    contig: np.ndarray
    minus: np.ndarray
    weight: np.ndarray
    first: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def write_annotation(path: Path, genes: int, seed: int) -> Transcripts:
    rng = random.Random(seed)
    positions = sorted(
        (rng.randrange(len(CONTIGS)), rng.randrange(CONTIG_BASES - 3_000_000)) for _ in range(genes)
    )
    sources = []
    with path.open("w") as stream:
        for number, (contig, start) in enumerate(positions):
            coding, minus = rng.random() < 1 / 3, rng.random() < 0.5
            exons = _draw_exons(rng, start, coding)
            variants = int(rng.expovariate(1 / (7 if coding else 1)))
            isoforms = [exons, *(_draw_isoform(rng, exons) for _ in range(variants))]
            stream.writelines(_format_rows(number, CONTIGS[contig], "+-"[minus], coding, isoforms))
            level = rng.lognormvariate(0, 2) * (1 if coding else 0.03)
            for isoform in isoforms:
                length = sum(end - begin for begin, end in isoform)
                sources.append((contig, minus, level * length / len(isoforms), isoform))
            sources.append(
                (contig, minus, level * 400, [(start, exons[-1][1] + 2000)])
            )  # unspliced
    contigs, minuses, weights, structures = zip(*sources, strict=True)
    bounds = np.array([exon for structure in structures for exon in structure])
    first = np.cumsum([0, *map(len, structures)])
    return Transcripts(*map(np.array, (contigs, minuses, weights, first, *bounds.T)))


def _draw_exons(rng: random.Random, start: int, coding: bool) -> Exons:
    exons = []
    for _ in range(1 + min(int(rng.expovariate(1 / (11 if coding else 2))), 80)):
        end = start + 30 + int(rng.lognormvariate(4.6, 0.6))
        exons.append((start, end))
        start = end + 70 + min(int(rng.lognormvariate(7.3, 1.3)), 30_000)
    exons[-1] = (exons[-1][0], exons[-1][1] + rng.randrange(400, 2500 if coding else 700))
    return exons


def _draw_isoform(rng: random.Random, exons: Exons) -> Exons:
    kept = [exon for exon in exons[:-1] if rng.random() < 0.65] + exons[-1:]
    kept[0] = (kept[0][0] + rng.randrange(25), kept[0][1])
    kept[-1] = (kept[-1][0], kept[-1][1] - rng.randrange(100))
    return kept


def _format_rows(
    number: int, contig: str, strand: str, coding: bool, isoforms: list[Exons]
) -> Iterator[str]:
    def format_row(row_type: str, start: int, end: int, attributes: str) -> str:
        return f"{contig}\thavana\t{row_type}\t{start + 1}\t{end}\t.\t{strand}\t.\t{attributes}\n"

    biotype = "protein_coding" if coding else "lncRNA"
    gene = f'gene_id "ENSG{number:011}"; gene_version "1";'
    about = f'gene_name "GENE{number}"; gene_source "havana"; gene_biotype "{biotype}";'
    yield format_row("gene", isoforms[0][0][0], isoforms[0][-1][1], f"{gene} {about}")
    for position, exons in enumerate(isoforms):
        names = f'{gene} transcript_id "ENST{number:08}{position:03}"; transcript_version "1";'
        attribute_text = (
            f'{about} transcript_name "GENE{number}-{201 + position}"; transcript_source "havana"; '
            f'transcript_biotype "{biotype}"; tag "basic"; transcript_support_level "1";'
        )
        yield format_row("transcript", exons[0][0], exons[-1][1], f"{names} {attribute_text}")
        for rank, (start, end) in enumerate(exons[:: -1 if strand == "-" else 1], 1):
            shared = f'{names} exon_number "{rank}"; {attribute_text}'
            yield format_row(
                "exon", start, end, f'{shared} exon_id "ENSE{start:011}"; exon_version "1";'
            )
            if coding and position % 2 == 0:
                yield format_row(
                    "CDS", start, end, f'{shared} protein_id "ENSP{number:08}{position:03}";'
                )
