"""Random alignments and annotations, and the two counters run side by side."""

import contextlib
import io
import itertools
import os
import random
import struct
import subprocess
import zlib

import pysam

from reads2de.cli import main
from reads2de.counting.htseq import HTSEQ_COUNT

CONTIGS = {"chr1": 3000, "chr2": 3000, "2-micron": 3000, "bare": 3000}  # no feature on the last
GRID = {
    "--mode": ("union", "intersection-strict", "intersection-nonempty"),
    "--stranded": ("yes", "no", "reverse"),
    "--nonunique": ("none", "all", "fraction"),
    "--secondary-alignments": ("ignore", "score"),
    "--supplementary-alignments": ("ignore", "score"),
    "--order": ("name", "pos"),
}


def sample_option_grid(sample, seed, paired=True):
    """Return a seeded sample of htseq-count's options; all of them if READS2DE_FULL_GRID is set."""
    rng = random.Random(seed)
    axes = GRID if paired else GRID | {"--order": ("name",)}
    grid = [
        [*map("=".join, zip(axes, values, strict=True)), f"-a{rng.choice((0, 10, 10, 31))}"]
        for values in itertools.product(*axes.values())
    ]
    return grid if os.environ.get("READS2DE_FULL_GRID") else rng.sample(grid, sample)


def run_count(*argv):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["count", *map(str, argv)]) == 0
    return output.getvalue()


def run_htseq_count(*argv):
    process = subprocess.run([*HTSEQ_COUNT, "-q", *map(str, argv)], capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode()


def assert_same_as_htseq(*argv):
    table = run_count(*argv)
    assert table.splitlines(keepends=True) == run_htseq_count(*argv).splitlines(keepends=True)
    return table


def parse_last_column(table):
    return [int(line.split("\t")[-1]) for line in table.splitlines()]


def write_annotation(path, seed, regions=None):
    """Overlapping, nested and repeated genes, some on both strands, in shuffled rows."""
    rng = random.Random(seed)
    regions = regions or [(contig, 1, 2400) for contig in list(CONTIGS)[:-1]]
    rows = []
    for number in range(8 * len(regions)):
        contig, low, high = regions[number % len(regions)]
        start, strand = rng.randint(low, high), rng.choice("+-")
        name = rng.choice(("g{}", "G{}", "gène {}", "g{}:x")).format(number)
        for exon in range(rng.randint(1, 5)):
            end = start + rng.choice((0, 1, 30, 80, 200, 500))
            side = rng.choice("+-") if rng.random() < 0.1 else strand
            attributes = f'gene_id "{name}"; exon_number "{exon}"; gene_name "n{number}.{exon}";'
            row_type = rng.choice(("exon",) * 5 + ("CDS",))
            rows.append(f"{contig}\t.\t{row_type}\t{start}\t{end}\t.\t{side}\t.\t{attributes}\n")
            start = max(1, end + rng.randint(-40, 90))
    rng.shuffle(rows)
    path.write_text("".join(rows), encoding="utf-8")
    return path


def write_alignments(path, seed, layout, reads=300, by_position=False):
    """`layout` is single, paired, or mixed; pairs have the inconsistencies that aligners write."""
    rng = random.Random(seed)
    header = pysam.AlignmentHeader.from_references(list(CONTIGS), list(CONTIGS.values()))
    records = []
    for number in range(reads):
        name = "r" * rng.randint(1, 20) + str(number)
        paired = layout == "paired" or (layout == "mixed" and rng.random() < 0.6)
        locus_count = rng.choice((1, 1, 1, 1, 2, 3))
        group = []
        for index in range(locus_count):
            extra = rng.choice((0x100, 0x100, 0x800, 0x900, 0)) if index else 0
            mates = [_draw_record(rng, header, name, locus_count, extra) for _ in range(1 + paired)]
            group += _link_mates(rng, mates, locus_count) if paired else mates
        if rng.random() < 0.3:
            rng.shuffle(group)
        records += group
    if by_position:
        records.sort(key=lambda record: (record.reference_id % 2**32, record.reference_start))
    mode = {".bam": "wb", ".sam": "w"}[path.suffix]
    with pysam.AlignmentFile(path, mode, header=header) as output:
        for record in records:
            output.write(record)
    return path


def _draw_record(rng, header, name, locus_count, flag):
    record = pysam.AlignedSegment(header)
    record.query_name, record.flag = name, flag | rng.choice((0, 0x10)) | rng.choice((0, 0x400))
    record.mapping_quality = rng.choice((0, 9, 10, 30, 60, 60, 60, 60, 60, 255))
    if rng.random() < 0.08:
        record.is_unmapped = True
    else:
        record.reference_id = rng.choice((0, 0, 0, 0, 1, 1, 2, 2, 3))
        record.reference_start = rng.choice((0, *[rng.randrange(2900)] * 30))
        _draw_cigar(rng, record)
    tags = [("MD", "5A4", "Z"), ("XS", "+", "A"), ("de", 0.5, "f"), ("AS", -300, "s")]
    for tag in rng.sample(tags, rng.randrange(4)):
        record.set_tag(*tag)
    if rng.random() < 0.2:
        record.set_tag("jI", [78, 72, 2])
    if rng.random() < 0.85:
        record.set_tag("NH", locus_count if rng.random() < 0.9 else 1, rng.choice("cCsSiI"))
    return record


def _draw_cigar(rng, record):
    operations = [(rng.choice((0, 0, 7, 8)), rng.randint(1, 40))]
    for _ in range(rng.choice((0, 0, 1, 2, 4))):
        operations.append((rng.choice((0, 1, 2, 3, 6, 7, 8)), rng.choice((0, 1, 5, 30, 150))))
    if rng.random() < 0.03:
        operations = [(1, 5), (2, 5)]  # aligned, yet with no aligned base
    record.cigartuples = rng.choice(([], [(4, 3)], [(5, 2), (4, 7)])) + operations
    if rng.random() < 0.8:
        record.query_sequence = "A" * record.infer_query_length()


def _link_mates(rng, mates, locus_count):
    first, second = mates
    if not (first.is_unmapped or second.is_unmapped) and rng.random() < 0.85:
        second.reference_id = first.reference_id
        second.reference_start = first.reference_start + rng.choice((0, 10, 40, 100))
    template_length = rng.randint(0, 300)
    for mate, other, flag, sign in ((first, second, 0x41, 1), (second, first, 0x81, -1)):
        mate.flag |= flag | 0x8 * other.is_unmapped
        mate.next_reference_id = other.reference_id
        mate.next_reference_start = other.reference_start
        mate.template_length = sign * template_length
    corrupted = rng.choice(mates)
    match rng.randrange(25):
        case 0:
            return [corrupted]
        case 1:
            corrupted.template_length += 1
        case 2:
            corrupted.next_reference_start += 1
        case 3:
            corrupted.next_reference_id = -1
        case 4:
            corrupted.flag ^= rng.choice((0x8, 0x100, 0x800))
        case 5:
            first.flag |= 0x80
        case 6 | 7 if not corrupted.is_unmapped:  # duplicate mate keys
            duplicates = [corrupted.__copy__() for _ in range(locus_count)]
            for duplicate in duplicates:
                _draw_cigar(rng, duplicate)
                duplicate.query_sequence = None
            return mates + duplicates
    return mates


def compress_bgzf(data, block_bytes=60_000):
    """Compress to BGZF, with block boundaries that ignore record boundaries."""
    blocks = []
    for offset in [*range(0, len(data), block_bytes), len(data)]:
        part = data[offset : offset + block_bytes]
        compressed = zlib.compress(part, 1, wbits=-15)
        size, checksum = struct.pack("<H", len(compressed) + 25), zlib.crc32(part)
        blocks += [b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0", size, compressed]
        blocks.append(struct.pack("<II", checksum, len(part)))
    return b"".join(blocks)


def format_sam(*records):
    """Records are (name, flag, position, mate's position), 50 bases long, on chr1."""
    lines = [
        f"{name}\t{flag}\tchr1\t{position}\t60\t50M\t{'=' if mate else '*'}\t{mate}\t0\t"
        f"{'A' * 50}\t{'I' * 50}\n"
        for name, flag, position, mate in records
    ]
    return "@SQ\tSN:chr1\tLN:10000\n" + "".join(lines)
