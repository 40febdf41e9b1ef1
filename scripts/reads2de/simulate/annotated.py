"""Load a real genome and its annotation as a source of simulated reads."""

from pathlib import Path

import numpy as np
import pysam

from reads2de.core.arrays import FloatArray
from reads2de.simulate.genome import Gene, Genome

_LOG_ABUNDANCE_SD = 1.5  # natural logarithm


def read_genome(fasta: Path, annotation: Path) -> Genome:
    """Read `fasta` and the first transcript of each gene in the prepared `annotation`."""
    with pysam.FastxFile(str(fasta)) as records:
        contigs = {str(record.name): str(record.sequence).upper().encode() for record in records}
    genes: dict[str, tuple[str, Gene]] = {}
    other_exons = []
    for row in (annotation / "exons.gtf").read_text(encoding="utf-8").splitlines():
        contig, _, _, start, end, _, strand, _, attributes = row.split("\t")
        gene_id, transcript_id = attributes.split('"')[1::2]
        first_id, gene = genes.setdefault(
            gene_id, (transcript_id, Gene(gene_id, "", contig, strand, []))
        )
        if transcript_id == first_id:
            gene.exons.append((int(start) - 1, int(end)))
        else:
            other_exons.append((contig, int(start) - 1, int(end)))
    return Genome(contigs, [gene for _, gene in genes.values()], other_exons)


def simulate_abundances(
    transcripts: list[bytes], min_length: int, rng: np.random.Generator
) -> FloatArray:
    """Return fragment probabilities, proportional to length times a log-normal abundance."""
    lengths = np.array([len(transcript) for transcript in transcripts])
    weights = lengths * (lengths >= min_length) * rng.lognormal(0, _LOG_ABUNDANCE_SD, len(lengths))
    return weights / weights.sum()
