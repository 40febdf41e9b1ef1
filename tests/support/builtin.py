"""Align given sequences with the built-in aligner. Run as a program, it fuzzes the aligner."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pysam

from reads2de.quantification.batch import MAX_READ_LENGTH, make_batch
from reads2de.quantification.builtin.align import align_batches
from reads2de.simulate.duplication import substitute_bases
from reads2de.simulate.genome import Gene, Genome
from reads2de.simulate.reads import BASES, reverse_complement
from support.alignment import Reference


def draw_bases(length, rng):
    return rng.choice(BASES, length).tobytes()


def align_sequences(index, *mates):
    """Return the BAM records, as htslib parses them, for a list of sequences per mate."""
    batch = make_batch(*([bases.decode() for bases in mate] for mate in mates))
    with tempfile.NamedTemporaryFile(suffix=".bam") as stream:
        stream.writelines(align_batches([batch], index, 1, is_full=True))
        stream.flush()
        with pysam.AlignmentFile(stream.name, ignore_truncation=True) as records:
            return list(records)


def simulate_degenerate_genome(rng):
    """Tiny and empty contigs, N runs, tandem repeats, and dense exons as short as one base."""
    unit = draw_bases(300, rng)

    def draw_segment():
        length = int(rng.integers(1, 600))
        return [
            draw_bases(length, rng),
            substitute_bases(unit, 0.02, rng) * int(rng.integers(1, 30)),
            draw_bases(rng.integers(1, 9), rng) * length,
            b"N" * length,
        ][rng.choice(4, p=[0.6, 0.15, 0.15, 0.1])]

    contigs = {f"c{n}": b"".join(draw_segment() for _ in range(rng.integers(12))) for n in range(6)}
    contigs["last"] = draw_bases(rng.integers(20, 2000), rng)
    genes = []
    for name, bases in contigs.items():
        for number in range(12 * (len(bases) > 1)):
            steps = rng.integers(1, rng.choice([8, 40, 400]), 2 * rng.integers(1, 30))
            bounds = (rng.integers(len(bases)) + np.cumsum(steps) - steps[0]).reshape(-1, 2)
            exons = [(start, end) for start, end in bounds.tolist() if start < len(bases)]
            genes.append(Gene(f"{name}g{number}", "", name, "+-"[number % 2], exons))
    return Genome(contigs, genes)


def draw_degenerate_read(sources, rng):
    """A chimera of up to three segments, with substitutions, indels and N."""
    length = int(rng.choice([rng.integers(1, 40), rng.integers(40, 200), MAX_READ_LENGTH]))
    source, read = sources[rng.integers(len(sources))], bytearray()
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(-20, len(source) + 1)
        read += source[max(0, start) : start + rng.integers(1, length + 1)]
        read += [b"", draw_bases(rng.integers(30), rng), b"N", b"AGGAGAAG" * 4][rng.integers(4)]
    for site in rng.integers(0, len(read) + 1, rng.integers(4)):
        read[site : site + rng.integers(4)] = draw_bases(rng.integers(4), rng)
    bases = bytes(read[:length]) or b"A"
    return reverse_complement(bases) if rng.random() < 0.5 else bases


def check_record(record, bases, contigs):
    """Check the record against its read, and its score against its CIGAR and the genome."""
    assert record.get_forward_sequence() == bases.decode()
    if record.is_unmapped:
        return
    contig = contigs[record.reference_name]
    assert 0 <= record.reference_start < record.reference_end <= len(contig)
    assert record.infer_query_length() == len(bases)
    assert (record.get_tag("NH") == 1) == (record.mapping_quality == 60)
    if record.reference_start > 0 and record.reference_end < len(contig):
        sequence = record.query_sequence.encode()
        pairs = [(sequence[q], contig[r]) for q, r in record.get_aligned_pairs(matches_only=True)]
        upper_bound = 1 + sum(1 if r in (q, ord("N")) else -2 for q, r in pairs)
        assert record.get_tag("AS") <= upper_bound, record


def fuzz_aligner(seed, directory, fragment_count=300):
    """Return the number of aligned reads."""
    rng = np.random.default_rng(seed)
    genome = simulate_degenerate_genome(rng)
    index = Reference.write(genome, directory).index("builtin")
    sources = [b"".join(genome.contigs.values()), *genome.contigs.values(), *genome.transcripts()]
    aligned_count = 0
    for mate_count in (1, 2):
        reads = []
        for _ in range(fragment_count):
            source = [sources[rng.integers(len(sources) if rng.random() < 0.5 else 8)]]
            reads += [draw_degenerate_read(source, rng) for _ in range(mate_count)]
        records = align_sequences(index, *(reads[mate::mate_count] for mate in range(mate_count)))
        for record, bases in zip(records, reads, strict=True):
            check_record(record, bases, genome.contigs)
            aligned_count += record.is_mapped
    return aligned_count


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        with tempfile.TemporaryDirectory() as temporary:
            print(seed, fuzz_aligner(seed, Path(temporary)), flush=True)
