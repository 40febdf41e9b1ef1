"""The RNA of a realistic sample, which differs from its reference genome and annotation."""

from dataclasses import dataclass, replace

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.simulate.annotated import simulate_abundances
from reads2de.simulate.duplication import PSEUDOGENE_SUFFIX, substitute_bases
from reads2de.simulate.genome import Gene, Genome
from reads2de.simulate.reads import BASES

# Fractions of the fragments. Intronic and foreign fragments belong to no gene.
SOURCE_FRACTIONS = {"annotated": 0.75, "novel": 0.1, "intronic": 0.1, "foreign": 0.05}

_SNP_RATE = 0.001
_INDEL_RATE = 0.0002
_FOREIGN_DIVERGENCE = 0.15  # of a related species' transcripts
_PSEUDOGENE_EXPRESSION = 0.02  # relative to other genes
_MIN_LENGTH = 150
_MAX_INTRON_SOURCE_LENGTH = 2000


@dataclass(frozen=True)
class Sample:
    """Parallel lists, with an element for each RNA molecule."""

    sequences: list[bytes]
    genes: list[str]  # empty for no gene
    sources: list[str]  # keys of SOURCE_FRACTIONS
    probabilities: FloatArray


def simulate_sample(genome: Genome, rng: np.random.Generator) -> Sample:
    """Draw molecules with SNPs and indels from each of the SOURCE_FRACTIONS."""
    transcripts = genome.transcripts()
    isoforms = [novel for gene in genome.genes if (novel := _draw_isoform(genome, gene, rng))]
    foreign = [substitute_bases(bases, _FOREIGN_DIVERGENCE, rng) for bases in transcripts[::5]]
    foreign += [rng.choice(BASES, len(bases)).tobytes() for bases in foreign]
    molecules = {
        "annotated": (transcripts, genome.genes),
        "novel": (Genome(genome.contigs, isoforms).transcripts(), isoforms),
        "intronic": (_list_intergenic_and_intronic(genome), []),
        "foreign": (foreign, []),
    }
    sequences, genes, sources, probabilities = [], [], [], []
    for source, (originals, models) in molecules.items():
        identifiers = [gene.identifier for gene in models] or [""] * len(originals)
        weights = simulate_abundances(originals, _MIN_LENGTH, rng)
        weights[[gene.endswith(PSEUDOGENE_SUFFIX) for gene in identifiers]] *= (
            _PSEUDOGENE_EXPRESSION
        )
        sequences += [_add_variants(bases, rng) for bases in originals]
        genes += identifiers
        sources += [source] * len(originals)
        probabilities.append(SOURCE_FRACTIONS[source] * weights / weights.sum())
    return Sample(sequences, genes, sources, np.concatenate(probabilities))


def _draw_isoform(genome: Genome, gene: Gene, rng: np.random.Generator) -> Gene | None:
    """Skip an inner exon, or else splice out a GT-AG intron inside the longest exon."""
    exons = list(gene.exons)
    if len(exons) > 2 and rng.random() < 0.7:
        del exons[rng.integers(1, len(exons) - 1)]
        return replace(gene, exons=exons)
    index = int(np.argmax([end - start for start, end in exons]))
    (start, end), bases = exons[index], genome.contigs[gene.contig]
    donor, acceptor = (b"GT", b"AG") if gene.strand == "+" else (b"CT", b"AC")
    intron_start = bases.find(donor, start + 1 + (end - start) // 4, end)
    intron_end = bases.find(acceptor, intron_start + max(60, (end - start) // 4), end - 1) + 2
    if intron_start < 0 or intron_end < 2:
        return None
    exons[index : index + 1] = [(start, intron_start), (intron_end, end)]
    return replace(gene, exons=exons)


def _list_intergenic_and_intronic(genome: Genome) -> list[bytes]:
    """Return the start of each gap between annotated exons that is long enough and has no N."""
    gaps, previous_contig, previous_end = [], "", 0
    exons = [(gene.contig, *exon) for gene in genome.genes for exon in gene.exons]
    for contig, start, end in sorted(exons + genome.other_exons):
        if contig != previous_contig:
            previous_contig, previous_end = contig, start
        gap_end = min(start, previous_end + _MAX_INTRON_SOURCE_LENGTH)
        gaps.append(genome.contigs[contig][previous_end:gap_end])
        previous_end = max(previous_end, end)
    return [bases for bases in gaps if len(bases) >= _MIN_LENGTH and b"N" not in bases]


def _add_variants(bases: bytes, rng: np.random.Generator) -> bytes:
    variant = bytearray(substitute_bases(bases, _SNP_RATE, rng))
    for _ in range(rng.binomial(len(bases), _INDEL_RATE)):
        site, size = rng.integers(len(variant)), rng.geometric(0.4)
        if rng.random() < 0.5:
            variant[site:site] = rng.choice(BASES, size).tobytes()
        else:
            del variant[site + 1 : site + 1 + size]
    return bytes(variant)
