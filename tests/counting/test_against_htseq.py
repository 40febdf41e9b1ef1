"""`reads2de count` and the real htseq-count print the same bytes."""

import gzip
import io
import random

import pysam
import pytest

from reads2de.annotation import rows
from reads2de.counting import engine, source
from support.counting import (
    assert_same_as_htseq,
    compress_bgzf,
    format_sam,
    parse_last_column,
    run_count,
    run_htseq_count,
    sample_option_grid,
    write_alignments,
    write_annotation,
)

pytestmark = pytest.mark.slow

YEAST = "Saccharomyces_cerevisiae.SGD1.01.56.gtf.gz"
PAIRED = (
    "htseq-count-multimap-test_byName.bam",
    "htseq-count-multimap-test_byPos.bam",
    "inconsistent_mate.bam",
)


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    alignments = write_alignments(directory / "reads.bam", 1, "paired", reads=150)
    return alignments, write_annotation(directory / "genes.gtf", 1)


@pytest.mark.parametrize("options", sample_option_grid(2, seed=1, paired=False), ids=" ".join)
@pytest.mark.parametrize(
    "files",
    [
        ("yeast_RNASeq_excerpt_withNH.sam", YEAST),
        ("bamfile_no_qualities.bam", "bamfile_no_qualities.gtf"),
    ],
    ids=("yeast", "no-qualities"),
)
def test_count_matches_htseq_on_public_single_reads(public_data, files, options):
    assert_same_as_htseq(*options, *(public_data / "alignments" / name for name in files))


@pytest.fixture(scope="module")
def public_pairs(public_data, tmp_path_factory):
    """These files come with no annotation, so genes are drawn where their reads lie."""
    files = [public_data / "alignments" / name for name in PAIRED]
    regions = set()
    for file in files:
        with pysam.AlignmentFile(file) as reads:
            starts = {(r.reference_name, r.reference_start // 500) for r in reads if r.is_mapped}
        regions |= {(contig, 500 * part + 1, 500 * part + 500) for contig, part in starts}
    path = tmp_path_factory.mktemp("pairs") / "genes.gtf"
    return *files, write_annotation(path, 0, sorted(regions))


@pytest.mark.parametrize("options", sample_option_grid(3, seed=2), ids=" ".join)
def test_count_matches_htseq_on_public_pairs(public_pairs, options):
    assert_same_as_htseq(*options, *public_pairs)


@pytest.mark.parametrize(
    ("seed", "options"), list(enumerate(sample_option_grid(12, seed=3))), ids=str
)
def test_count_matches_htseq_on_random_input(tmp_path, seed, options):
    files = [
        write_alignments(tmp_path / "single.bam", seed, "single"),
        write_alignments(tmp_path / "names.bam", seed, "paired"),
        write_alignments(tmp_path / "sorted.bam", -seed, "paired", by_position=True),
    ]
    table = assert_same_as_htseq(*options, *files, write_annotation(tmp_path / "genes.gtf", seed))
    assert sum(line.split("\t")[2] != "0" for line in table.splitlines()[:-5]) >= 2


@pytest.mark.parametrize(
    ("seed", "options"), list(enumerate(sample_option_grid(3, seed=4))), ids=str
)
def test_count_matches_htseq_on_disjoint_genes(tmp_path, seed, options):
    """Most fragments then overlap one gene or none, and take the kernel's fast path."""
    rows = [
        f'{contig}\t.\texon\t{start}\t{start + 500}\t.\t{strand}\t.\tgene_id "{contig}{strand}";\n'
        for contig in ("chr1", "chr2")
        for start, strand in ((100, "+"), (700, "+"), (1201, "-"), (2200, "-"))
    ]
    (tmp_path / "genes.gtf").write_text("".join(rows))
    files = [
        write_alignments(tmp_path / f"{layout}.bam", seed, layout)
        for layout in ("single", "paired")
    ]
    assert_same_as_htseq(*options, *files, tmp_path / "genes.gtf")


@pytest.mark.parametrize("order", ["name", "pos"])
@pytest.mark.parametrize("threads", [1, 3])
def test_count_is_independent_of_buffer_sizes(tmp_path, monkeypatch, order, threads):
    alignments = write_alignments(tmp_path / "reads.bam", 5, "paired", by_position=order == "pos")
    options = ["-r", order, "--nonunique=fraction", "--secondary-alignments=score", "-n", threads]
    annotation = write_annotation(tmp_path / "genes.gtf", 5)
    expected = run_count(*options, alignments, annotation)
    alignments.write_bytes(compress_bgzf(gzip.decompress(alignments.read_bytes()), block_bytes=67))
    monkeypatch.setattr(rows, "CHUNK_BYTES", 100)
    monkeypatch.setattr(source, "READ_BYTES", 1000)
    monkeypatch.setattr(source, "BATCH_BYTES", 50)
    monkeypatch.setattr(engine, "INITIAL_ARENA_WORDS", 16)
    assert run_count(*options, alignments, annotation) == expected


@pytest.mark.parametrize("chunk_bytes", [65_536, 65_537, 70_000, 200_000])
def test_convert_to_bam_joins_blocks_across_chunks(monkeypatch, chunk_bytes):
    data = source.BAM_MAGIC + random.Random(chunk_bytes).randbytes(10**6)
    monkeypatch.setattr(source, "READ_BYTES", chunk_bytes)
    chunks = source.read_chunks(io.BytesIO(compress_bgzf(data, block_bytes=65_280)), "reads.bam")
    assert b"".join(source.convert_to_bam(chunks, "reads.bam", 1)) == data


@pytest.mark.parametrize(
    "options",
    [
        ["-t", "CDS", "-t", "exon", "-i", "gene_id", "-i", "exon_number", "-i", "gene_id"],
        ["--additional-attr=gene_name", "--additional-attr=absent", "--add-chromosome-info"],
        ["--with-header", "--additional-attr=gene_id", "-d", ",", "-f", "bam", "-n2", "-a-1"],
        ["-t", "no_such_type", "--with-header"],
    ],
    ids=" ".join,
)
def test_count_matches_htseq_with_table_options(small_files, options):
    assert_same_as_htseq(*options, small_files[0], *small_files)


@pytest.mark.parametrize("name", ["genes.gtf", "genes.GTF.gz", "genes.gff3"])
def test_count_parses_attributes_as_htseq_does(small_files, tmp_path, name):
    attributes = [
        'gene_id "plain"; note "x y"',
        'note "a; gene_id b"; gene_id "after a semicolon";',
        'gene_id "first"; gene_id "last wins";',
        'gene_id "space after" ; note 1;',
        "  gene_id == bare;;note=;",
        'gene_id_2 "longer"; my_gene_id "other"; gene_id\t"tab"; # a comment',
        'gene_id ""; note "empty"',
        f'note "{"long; x " * 30}"; gene_id "far along"',
        *(f'note "{"x" * length}"; gene_id "end{length}"' for length in range(36, 44)),
    ]
    text = "#comment\n\n" + "".join(
        f"chr1\t.\texon\t{1 + 150 * row}\t+{150 * (row + 1)} \t.\t+\t.\t{cell}\r\n"
        for row, cell in enumerate(attributes)
    )
    path = tmp_path / name
    path.write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.strip().encode()))
    assert_same_as_htseq("--additional-attr=note", small_files[0], path)


def test_count_writes_and_appends_output_file(small_files, tmp_path):
    for count, path in (
        (run_count, tmp_path / "ours.tsv"),
        (run_htseq_count, tmp_path / "theirs.tsv"),
    ):
        path.write_text("overwritten\n")
        assert count("-c", path, *small_files) == ""
        count("-c", path, "--append-output", "--with-header", *small_files)
    assert (tmp_path / "ours.tsv").read_bytes() == (tmp_path / "theirs.tsv").read_bytes()


def test_count_reads_sam_with_any_compression(small_files, tmp_path):
    sam = write_alignments(tmp_path / "reads.sam", 2, "paired")
    (tmp_path / "gzip.sam.gz").write_bytes(gzip.compress(sam.read_bytes()))
    (tmp_path / "bgzf.sam.gz").write_bytes(compress_bgzf(sam.read_bytes()))
    assert_same_as_htseq(
        "-r", "pos", sam, tmp_path / "gzip.sam.gz", tmp_path / "bgzf.sam.gz", small_files[1]
    )


def test_count_accepts_file_without_records(small_files, tmp_path):
    empty = write_alignments(tmp_path / "empty.bam", 0, "paired", reads=0)
    assert not any(parse_last_column(assert_same_as_htseq(empty, small_files[1])))


def test_count_takes_layout_from_first_record(small_files, tmp_path, caplog):
    single = write_alignments(tmp_path / "single.bam", 0, "single", reads=1)
    pysam.cat("-o", str(tmp_path / "mixed.bam"), str(single), str(small_files[0]))
    assert_same_as_htseq(tmp_path / "mixed.bam", small_files[1])
    assert "starts with a single read" in caplog.text


def test_count_reads_cigar_from_cg_tag(tmp_path):
    header = pysam.AlignmentHeader.from_references(["chr1"], [200_000])
    record = pysam.AlignedSegment(header)
    record.query_name, record.reference_id, record.mapping_quality = "long", 0, 60
    record.reference_start = 0
    record.cigartuples = [(0, 1)] + [(1, 1), (2, 1)] * 33_000 + [(0, 1)]
    with pysam.AlignmentFile(tmp_path / "long.bam", "wb", header=header) as output:
        output.write(record)
    (tmp_path / "genes.gtf").write_text('chr1\t.\texon\t33002\t33002\t.\t+\t.\tgene_id "end";\n')
    assert assert_same_as_htseq(tmp_path / "long.bam", tmp_path / "genes.gtf").startswith(
        "end\t1\n"
    )


def test_count_delegates_samout_to_htseq(small_files, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    for name in ("a.sam", "-dashed.sam"):
        (tmp_path / name).write_text(format_sam(("read", 0, 500, 0)))
    run_count("-o", "out.sam", "-s", "no", "--", "-dashed.sam", small_files[1])
    assert capfd.readouterr().out == run_count("-s", "no", "a.sam", small_files[1])
    assert "XF:Z:" in (tmp_path / "out.sam").read_text()


def test_count_delegates_feature_query_with_other_options(small_files, capfd):
    options = ["--feature-query", 'exon_number == "1"', "--add-chromosome-info", "-i", "gene_name"]
    run_count(*options, *small_files)
    assert capfd.readouterr().out == run_htseq_count(*options, *small_files)
