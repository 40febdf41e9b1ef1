"""The built-in aligner. Tests that apply to every aligner are in the neighbouring modules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from reads2de.core.errors import InputError
from reads2de.quantification import builtin
from reads2de.quantification.builtin import index as index_builder
from reads2de.quantification.builtin import storage
from reads2de.quantification.builtin.kernels import prefetching
from reads2de.quantification.interface import IndexJob
from reads2de.simulate.duplication import add_duplications, substitute_bases
from reads2de.simulate.genome import Gene, Genome, simulate_genome
from reads2de.simulate.reads import Library, reverse_complement, write_reads
from reads2de.simulate.sample import simulate_sample
from support.alignment import Reference
from support.builtin import align_sequences, draw_bases

RNG = np.random.default_rng(5)
EXONS = [(1000, 1200), (1500, 1509), (1800, 2000), (3000, 3200)]
REPEAT = draw_bases(150, RNG)


def build_chromosome():
    bases = bytearray(draw_bases(30_000, RNG))
    # Unannotated introns, with flanks that fix the breakpoint.
    for start, end in ((5100, 15_000), (6100, 6900)):
        bases[start - 1 : start + 2], bases[end - 2 : end + 1] = b"CGT", b"AGA"
    bases[8049:8054], bases[9049:9051] = b"ACGTA", b"AA"  # the same for indels
    bases[20_300:20_450] = REPEAT
    return bytes(bases)


CHROMOSOME = build_chromosome()
TRANSCRIPT = b"".join(CHROMOSOME[start:end] for start, end in EXONS)
CONTIGS = {
    "chr1": CHROMOSOME,
    "pseudogene": TRANSCRIPT,
    "copy": reverse_complement(CHROMOSOME[25_000:25_400]),
    "repeats": b"".join(REPEAT + draw_bases(50, RNG) for _ in range(400)),
}


def cut(*bounds):
    return b"".join(
        CHROMOSOME[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)
    )


def substitute(bases, *offsets):
    letters = bytearray(bases)
    for offset in offsets:
        letters[offset] = reverse_complement(bases[offset : offset + 1])[0]
    return bytes(letters)


def summarize(record):
    return record.reference_name, record.reference_start, record.cigarstring, record.get_tag("NH")


@pytest.fixture(scope="module")
def small_reference(tmp_path_factory):
    genome = Genome(CONTIGS, [Gene("spliced", "", "chr1", "+", EXONS)])
    return Reference.write(genome, tmp_path_factory.mktemp("builtin"))


@pytest.fixture(scope="module")
def index(small_reference):
    return small_reference.index("builtin")


CASES = {
    "exact": (cut(4000, 4100), 4000, "100M"),
    "25 bases": (cut(4000, 4025), 4000, "25M"),
    "300 bases": (substitute(cut(4000, 4300), 3, 150, 290), 4000, "300M"),
    "mismatch in every seed": (substitute(cut(4000, 4035), 17), 4000, "35M"),
    "N": (cut(4000, 4030) + b"NN" + cut(4032, 4060), 4000, "60M"),
    "clipped": (cut(4000, 4080) + substitute(cut(4080, 4100), *range(20)), 4000, "80M20S"),
    "deletion": (cut(8000, 8050, 8053, 8103), 8000, "50M3D50M"),
    "deletion near the end": (cut(8000, 8050, 8053, 8065), 8000, "50M3D12M"),
    "insertion": (cut(9000, 9050) + b"CT" + cut(9050, 9098), 9000, "50M2I48M"),
    "annotated intron": (cut(1950, 2000, 3000, 3050), 1950, "50M1000N50M"),
    "seeds only across introns": (
        cut(1190, 1200, 1500, 1509, 1800, 1810),
        1190,
        "10M300N9M291N10M",
    ),
    "unannotated intron": (cut(5050, 5100, 15_000, 15_050), 5050, "50M9900N50M"),
    "unannotated intron without a seed": (cut(6050, 6100, 6900, 6914), 6050, "50M800N14M"),
    "contig start": (b"GAGGAAGGAA" + cut(0, 70), 0, "10S70M"),
    "contig end": (cut(29_930, 30_000) + b"GAGGAAGGAA", 29_930, "70M10S"),
}


@pytest.mark.parametrize("is_reverse", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_align_finds_position_and_cigar(index, case, is_reverse):
    bases, position, cigar = CASES[case]
    (record,) = align_sequences(index, [reverse_complement(bases) if is_reverse else bases])
    assert summarize(record) == ("chr1", position, cigar, 1)
    assert (record.is_reverse, record.query_sequence) == (is_reverse, bases.decode())


def test_align_marks_equally_good_loci_as_multi_mapped(index):
    duplicated = cut(25_100, 25_200)
    reads = [duplicated, substitute(duplicated, 5, 95), cut(1050, 1150), REPEAT[20:120]]
    records = align_sequences(index, reads)
    assert [record.get_tag("NH") for record in records[:3]] == [2, 2, 2]
    assert records[3].get_tag("NH") > 1
    assert {record.mapping_quality for record in records} == {1}


def test_align_leaves_foreign_and_short_reads_unaligned(index):
    rng = np.random.default_rng(1)
    diverged = substitute_bases(cut(4000, 4150), 0.2, rng)
    reads = [draw_bases(100, rng), diverged, cut(4000, 4017), b"N" * 50, b"A"]
    assert all(record.is_unmapped for record in align_sequences(index, reads))


PAIRS = {
    "apart": (cut(4000, 4060), cut(4200, 4260), 4000, 4200),
    "protruding": (cut(4005, 4065), cut(4000, 4060), 4005, 4000),
    "read-through": (cut(4000, 4040) + b"N" * 60, b"N" * 60 + cut(4000, 4040), 4000, 4000),
    "mate in a duplication": (cut(24_900, 24_960), cut(25_100, 25_160), 24_900, 25_100),
    "mate in a repeat": (cut(20_100, 20_160), REPEAT[20:80], 20_100, 20_320),
    "mate without a seed": (cut(4000, 4100), substitute(cut(4200, 4260), 14, 29, 44), 4000, 4200),
}


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("case", PAIRS)
def test_align_pairs_mates(index, case, is_swapped):
    left, right, *positions = PAIRS[case]
    order = slice(None, None, -1 if is_swapped else 1)
    records = align_sequences(index, *[[left], [reverse_complement(right)]][order])
    assert [record.flag for record in records] == ([83, 163] if is_swapped else [99, 147])
    assert [record.reference_start for record in records] == positions[order]
    assert [record.next_reference_start for record in records][::-1] == positions[order]
    assert [record.get_tag("NH") for record in records] == [1, 1]
    assert records[0].template_length == -records[1].template_length != 0


def test_align_reports_one_aligned_mate(index):
    first, second = align_sequences(index, [cut(4000, 4060)], [b"N" * 60])
    assert (first.flag, second.flag, second.reference_start) == (73, 133, 4000)


def build_private_index(reference, directory, threads=1):
    options = {"genome": reference.fasta, "annotation": reference.annotation, "threads": threads}
    builtin.build_index(IndexJob(directory=directory, star_index_bases=None, **options))
    return directory


def test_build_index_is_independent_of_passes(small_reference, index, tmp_path, monkeypatch):
    monkeypatch.setattr(index_builder, "_PASS_SEED_COUNT", 3000)
    rebuilt = build_private_index(small_reference, tmp_path, threads=2)
    assert (rebuilt / "checksums.json").read_text() == (index / "checksums.json").read_text()


def test_wide_entries_of_large_genomes_align_alike(small_reference, index, tmp_path, monkeypatch):
    monkeypatch.setattr(index_builder, "_MIN_FINGERPRINT_BITS", 28)
    wide, reads = build_private_index(small_reference, tmp_path), [c[0] for c in CASES.values()]
    assert (wide / "entries.bin").stat().st_size > (index / "entries.bin").stat().st_size
    assert align_sequences(wide, reads) == align_sequences(index, reads)


def test_prefetch_queue_of_large_genomes_changes_no_alignment(index, monkeypatch):
    reads = [case[0] for case in CASES.values()] + [REPEAT[:30], REPEAT]
    expected = align_sequences(index, reads)
    monkeypatch.setattr(prefetching, "_MIN_QUEUED_INDEX_BYTES", 0)
    assert align_sequences(index, reads) == expected


def test_alignment_is_independent_of_position_in_batch(index):
    reads = [case[0] for case in CASES.values()] * 5  # more than the pipeline's ring holds
    expected = [summarize(*align_sequences(index, [bases])) for bases in reads]
    assert [*map(summarize, align_sequences(index, reads))] == expected


def test_open_array_appends_across_huge_pages(tmp_path):
    expected = np.arange(700_001)
    with storage.open_array(tmp_path, "planes") as append_array:
        for part in np.split(expected, [5, 300_000]):
            append_array(part)
    np.testing.assert_array_equal(storage.map_array(tmp_path, "planes"), expected)


def test_validate_index_detects_a_flipped_bit_in_any_file(index, tmp_path):
    copy = Path(shutil.copytree(index, tmp_path / "index"))
    for path in sorted(copy.glob("[!.]*")):
        original = path.read_bytes()
        path.write_bytes(original[:5] + bytes([original[5] ^ 1]) + original[6:])
        with pytest.raises(InputError, match=r"corrupt|incomplete"):
            builtin.validate_index(copy)
        path.write_bytes(original)
    builtin.validate_index(copy)


@pytest.fixture(scope="module")
def duplicated(tmp_path_factory):
    """A reference with paralogs, pseudogenes and repeats, and a sample with variants."""
    rng = np.random.default_rng(2)
    genome = add_duplications(simulate_genome([f"S{n}" for n in range(150)], rng), rng)
    reference = Reference.write(genome, tmp_path_factory.mktemp("duplicated"))
    return reference, simulate_sample(genome, rng)


def write_sample_reads(sample, directory, mate_count, read_length):
    rng = np.random.default_rng(3)
    paths = [directory / f"reads_{mate}.fastq" for mate in range(mate_count)]
    library = Library(read_length=read_length, fragment_mean=200, fragment_sd=70, error_rate=0.005)
    counts = rng.multinomial(20_000, sample.probabilities)
    return paths, write_reads(paths, sample.sequences, counts, library, rng)


@pytest.mark.parametrize(
    ("mate_count", "read_length", "min_correct"), [(1, 36, 0.66), (2, 63, 0.82), (2, 150, 0.88)]
)
def test_counts_meet_accuracy_floor(duplicated, tmp_path, mate_count, read_length, min_correct):
    reference, sample = duplicated
    paths, origins = write_sample_reads(sample, tmp_path, mate_count, read_length)
    genes, true_genes = sorted(set(sample.genes) - {""}), np.array(sample.genes)[origins]
    expected = np.array([(true_genes == gene).sum() for gene in genes])
    actual = reference.quantify(paths, "builtin").gene_counts[0]
    assert np.minimum(actual, expected).sum() / expected.sum() >= min_correct
    assert np.maximum(actual - expected, 0).sum() / len(origins) <= 0.001


@pytest.mark.slow
def test_counts_are_independent_of_threads_and_equal_htseq_count(duplicated, tmp_path):
    reference, sample = duplicated
    paths, _ = write_sample_reads(sample, tmp_path, 2, 75)
    expected = reference.quantify(paths, "builtin", counter="htseq", bam=tmp_path / "run.bam")
    for threads in (1, 4):
        actual = reference.quantify(paths, "builtin", threads=threads)
        np.testing.assert_array_equal(actual.gene_counts, expected.gene_counts)


@pytest.mark.slow
def test_fuzzed_input_stays_within_bounds():
    python_path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": python_path}
    command = [sys.executable, "-m", "support.builtin", "0", "5"]
    output = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert sum(int(line.split()[1]) for line in output.splitlines()) > 300


def test_align_never_prefers_a_processed_pseudogene(index):
    """Every window of the transcript matches the spliced gene as well as its copy."""
    reads = [TRANSCRIPT[start : start + size] for size in (30, 75) for start in range(530)]
    records = align_sequences(index, reads + [reverse_complement(bases) for bases in reads])
    assert {record.reference_name for record in records if record.mapping_quality > 1} == {"chr1"}


def test_align_finds_every_copy_within_two_mismatches(index):
    rng, duplicated = np.random.default_rng(4), cut(25_000, 25_400)
    starts = rng.integers(0, 300, 500)
    reads = [substitute(duplicated[s : s + 100], *rng.choice(100, 2, False)) for s in starts]
    assert {record.get_tag("NH") for record in align_sequences(index, reads)} == {2}
