"""A small random genome whose genes have introns and lie on both strands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from reads2de.simulate.reads import BASES, reverse_complement

_CONTIG_COUNT = 3
_FASTA_LINE_LENGTH = 60


@dataclass(frozen=True)
class Gene:
    identifier: str
    symbol: str
    contig: str
    strand: str
    exons: list[tuple[int, int]]  # 0-based, half-open


@dataclass(frozen=True)
class Genome:
    contigs: dict[str, bytes]
    genes: list[Gene]
    # (contig, start, end) of the exons of the genes' other transcripts
    other_exons: list[tuple[str, int, int]] = field(default_factory=list)

    def transcripts(self) -> list[bytes]:
        """The spliced sense sequence of each gene."""

        def splice_exons(gene: Gene) -> bytes:
            bases = b"".join(self.contigs[gene.contig][start:end] for start, end in gene.exons)
            return bases if gene.strand == "+" else reverse_complement(bases)

        return [splice_exons(gene) for gene in self.genes]

    def write(self, fasta: Path, gtf: Path) -> None:
        with fasta.open("wb") as stream:
            for name, bases in self.contigs.items():
                stream.write(f">{name}\n".encode())
                for start in range(0, len(bases), _FASTA_LINE_LENGTH):
                    stream.write(bases[start : start + _FASTA_LINE_LENGTH] + b"\n")
        rows = (
            f"{gene.contig}\tsimulated\texon\t{start + 1}\t{end}\t.\t{gene.strand}\t.\t"
            f'gene_id "{gene.identifier}"; transcript_id "{gene.identifier}.1"; '
            f'gene_name "{gene.symbol}";\n'
            for gene in self.genes
            for start, end in gene.exons
        )
        gtf.write_text("".join(rows), encoding="utf-8")


def simulate_genome(symbols: Sequence[str], rng: np.random.Generator) -> Genome:
    def draw_bases(min_length: int, max_length: int) -> bytes:
        return rng.choice(BASES, rng.integers(min_length, max_length)).tobytes()

    contigs = {f"chr{index + 1}": bytearray(draw_bases(300, 600)) for index in range(_CONTIG_COUNT)}
    genes = []
    for index, symbol in enumerate(symbols):
        contig = f"chr{index * _CONTIG_COUNT // len(symbols) + 1}"
        bases, strand = contigs[contig], "+-"[rng.integers(2)]
        exons: list[tuple[int, int]] = []
        for _ in range(rng.integers(2, 5)):
            if exons:
                intron = b"GTAAGT" + draw_bases(60, 300) + b"TTTTCAG"
                bases += intron if strand == "+" else reverse_complement(intron)
            exon = draw_bases(180, 420)
            exons.append((len(bases), len(bases) + len(exon)))
            bases += exon
        bases += draw_bases(200, 600)
        genes.append(Gene(f"G{index + 1:04}", symbol, contig, strand, exons))
    return Genome({name: bytes(bases) for name, bases in contigs.items()}, genes)
