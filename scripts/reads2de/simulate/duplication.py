"""Add the sequences that mislead aligners to a genome: paralogs, pseudogenes and repeats."""

from dataclasses import replace

import numpy as np

from reads2de.simulate.genome import Gene, Genome
from reads2de.simulate.reads import BASES

PSEUDOGENE_SUFFIX = "-pseudogene"

_CONTIG = "duplications"
_PARALOG_FRACTION = 0.1  # of genes
_PSEUDOGENE_FRACTION = 0.25
_REPEAT_FRACTION = 0.03
_MAX_PARALOG_SPAN = 60_000
_REPEAT_LENGTH = 300


def substitute_bases(bases: bytes, rate: float, rng: np.random.Generator) -> bytes:
    """Replace a fraction `rate` of the bases, each by one of the other three."""
    letters = np.frombuffer(bases, np.uint8).copy()
    sites = rng.integers(0, len(letters), rng.binomial(len(letters), rate))
    codes = np.searchsorted(BASES, letters[sites]) + rng.integers(1, 4, len(sites))
    letters[sites] = BASES[codes % 4]
    return letters.tobytes()


def add_duplications(genome: Genome, rng: np.random.Generator) -> Genome:
    """Return `genome` with one more contig, whose genes follow the original ones.

    It holds segmental duplications of whole genes (up to 5% divergence), processed pseudogenes
    (up to 8%), and families of 10 to 1,000 copies of a transcript's last 300 bases (2% to 15%).
    """
    contig, genes = bytearray(), list(genome.genes)

    def append_copy(bases: bytes, divergence: float) -> int:
        contig.extend(rng.choice(BASES, 200).tobytes())
        contig.extend(substitute_bases(bases, divergence, rng))
        return len(contig) - len(bases)

    for gene, transcript in zip(genome.genes, genome.transcripts(), strict=True):
        start, end = gene.exons[0][0], gene.exons[-1][1]
        if rng.random() < _PARALOG_FRACTION and end - start <= _MAX_PARALOG_SPAN:
            shift = (
                append_copy(genome.contigs[gene.contig][start:end], rng.uniform(0, 0.05)) - start
            )
            exons = [(exon_start + shift, exon_end + shift) for exon_start, exon_end in gene.exons]
            identifier = f"{gene.identifier}-paralog"
            genes.append(replace(gene, identifier=identifier, contig=_CONTIG, exons=exons))
        if rng.random() < _PSEUDOGENE_FRACTION and len(gene.exons) > 1:
            exons = [(append_copy(transcript, 0.08 * rng.random() ** 2), len(contig))]
            genes.append(Gene(gene.identifier + PSEUDOGENE_SUFFIX, "", _CONTIG, "+", exons))
        if rng.random() < _REPEAT_FRACTION:
            for _ in range(int(10 ** rng.uniform(1, 3))):
                append_copy(transcript[-_REPEAT_LENGTH:], rng.uniform(0.02, 0.15))
    return Genome({**genome.contigs, _CONTIG: bytes(contig)}, genes, genome.other_exons)
