import bz2
import codecs
import gzip
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de.core.errors import InputError
from reads2de.quantification.aligners.encoding import encode_fasta, encode_sam, encode_tabular
from reads2de.quantification.batch import BASES, NAME, QUALITIES, make_batch
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.read_quality import ReadQuality
from support.fastq_fuzz import fuzz_reader

NAME_FORMATS = [
    "r{number}x/{mate}",
    "r{number}{mate}",
    "M1:7:FC:1:1:{number}:9 {mate}:N:0:ACGT",
    "SRR1.{number}.{mate} length=20",
    "SRR1.{number} {number}/{mate}",
]


def format_records(count, mate=1, name_format=NAME_FORMATS[0], qualities="I" * 20):
    rng = random.Random(mate)
    return [
        f"@{name_format.format(number=number, mate=mate)}\n{''.join(rng.choices('ACGT', k=20))}\n"
        f"+\n{qualities}\n".encode()
        for number in range(count)
    ]


def interleave(first, second):
    return [record for pair in zip(first, second, strict=True) for record in pair]


def read_files(directory, *contents, suffix=".fastq", threads=1):
    paths = [directory / f"R{mate}{suffix}" for mate in range(1, len(contents) + 1)]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else b"".join(content))
    return list(read_batches(paths, threads))


def read_as_text(*args, **options):
    return b"".join(map(encode_tabular, read_files(*args, **options)))


@pytest.mark.parametrize("name_format", NAME_FORMATS)
def test_read_batches_pairs_two_files_and_interleaved_file_alike(tmp_path, name_format):
    first, second = (format_records(4200, mate, name_format) for mate in (1, 2))
    expected = read_as_text(tmp_path, first, second)
    assert (expected.count(b"\n"), expected.count(b"\t")) == (4200, 4 * 4200)
    assert read_as_text(tmp_path, first, second, threads=4) == expected
    assert read_as_text(tmp_path, interleave(first, second)) == expected


@pytest.mark.parametrize(
    ("suffix", "transform"),
    [
        (".fq.gz", lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:])),
        (".fastq", gzip.compress),
        (".fastq.bz2", bz2.compress),
        (".txt", lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n")),
        (".fastq", bytes.rstrip),
        (".fastq", lambda text: text.replace(b"\n@", b"\n\n@") + b"\n" * 3_000_000),
        (".fastq", lambda text: text.replace(b"\n+\n", b"\n+name\n")),
        (".fastq", lambda text: text.translate(bytes.maketrans(b"ACGT", b"acgU"))),
    ],
)
def test_read_batches_is_independent_of_file_encoding(tmp_path, suffix, transform):
    text = b"".join(format_records(100))
    assert read_as_text(tmp_path, transform(text), suffix=suffix) == read_as_text(tmp_path, text)


def test_read_batches_canonicalizes_names_and_bases(tmp_path):
    text = b"@@a/1 x\nAR.n\n+\nIIII\n@\n\n+\n\n@%s\nA\n+\nI\n" % (b"x" * 400)
    ((reads,),) = (batch.mates for batch in read_files(tmp_path, text))
    assert reads.list_texts(NAME) == ["a", "r", "x" * 250]
    assert reads.list_texts(BASES) == ["ANNN", "N", "A"]
    assert reads.list_texts(QUALITIES) == ["IIII", "!", "I"]


@pytest.mark.parametrize("name_format", ["{number}", "read", "SRR1.{number}"])
@pytest.mark.parametrize("excluded_digit", "x3")
def test_read_batches_keeps_numbered_reads_single_end(tmp_path, name_format, excluded_digit):
    records = format_records(500, name_format=name_format)
    records = [record for n, record in enumerate(records) if str(n)[-1] != excluded_digit]
    assert not read_files(tmp_path, records)[0].paired


@pytest.mark.parametrize("name_format", NAME_FORMATS)
@pytest.mark.parametrize("missing_index", [0, 3, 599])
def test_read_batches_rejects_interleaved_file_with_orphan(tmp_path, name_format, missing_index):
    records = interleave(*(format_records(300, mate, name_format) for mate in (1, 2)))
    del records[missing_index]
    with pytest.raises(InputError, match=r"interleaved mates .* (not synchronized|unequal)"):
        read_files(tmp_path, records)


@pytest.mark.parametrize("name_format", [NAME_FORMATS[0], *NAME_FORMATS[2:]])
def test_read_batches_rejects_concatenated_mate_files(tmp_path, name_format):
    first, second = (format_records(4200, mate, name_format) for mate in (1, 2))
    with pytest.raises(InputError, match="twice, as records 1 and 4,201"):
        read_files(tmp_path, first + second)


@pytest.mark.parametrize("threads", [1, 4])
def test_read_batches_finds_swapped_mates_in_later_batch(tmp_path, threads):
    second = format_records(5000, 2)
    second[4320], second[4321] = second[4321], second[4320]
    with pytest.raises(InputError, match="synchronized: pair 4,321 is 'r4320x/1' with 'r4321x/2'"):
        read_files(tmp_path, format_records(5000), second, threads=threads)


@pytest.mark.parametrize(("first", "second"), [(4096, 4097), (300, 299), (10, 0)])
def test_read_batches_rejects_unequal_mate_files(tmp_path, first, second):
    with pytest.raises(InputError, match=f"unequal numbers.* end after {min(first, second):,}"):
        read_files(tmp_path, format_records(first), format_records(second, 2))


def test_read_batches_rejects_copy_of_first_mates(tmp_path):
    with pytest.raises(InputError, match="hold the same reads"):
        read_files(tmp_path, format_records(100), format_records(100))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no reads"),
        (b">a\nACGT\n", "not FASTQ: record 1 does not start with '@'"),
        (b"@a\nA\n+\nI\n@b\nACGT\n+\nII", "truncated or is not FASTQ: record 2"),
        (b"@a\nAC\xffT\n+\nIIII\n", "no base"),
        (b"@a\nAC\nGT\n+\nII\nII\n", "must be four lines"),
        (b"@a\nT0123012.\n+\nIIIIIIII\n", "color-space"),
        (b"@a\n%s\n+\n%s\n" % (b"A" * 1001, b"I" * 1001), "long reads"),
    ],
)
def test_read_batches_names_cause_of_invalid_input(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_files(tmp_path, content)


@pytest.mark.parametrize("start", [b"", b"@", b"@a\n", b"@a\nA\n+", b"@a\nA\n+\n"])
def test_read_batches_rejects_4_gb_line_within_first_megabyte(tmp_path, start):
    member = gzip.compress(b"A" * 2**20)
    # The corrupt second member would give another message if the reader reached it.
    content = gzip.compress(start) + member + b"corrupt" + member * 4096
    with pytest.raises(InputError, match="record 1 "):
        read_files(tmp_path, content, suffix=".fastq.gz")


COMPRESSED = gzip.compress(b"".join(format_records(200)), mtime=0)


@given(st.integers(0, len(COMPRESSED) - 1))
def test_read_batches_rejects_gzip_truncated_anywhere(tmp_path_factory, length):
    with pytest.raises(InputError, match=r"R1\.fastq\.gz"):
        read_files(tmp_path_factory.getbasetemp(), COMPRESSED[:length], suffix=".fastq.gz")


@given(st.integers(12, len(COMPRESSED) - 1))
def test_read_batches_rejects_gzip_corrupted_anywhere(tmp_path_factory, offset):
    corrupt = bytearray(COMPRESSED)
    corrupt[offset] ^= 0xFF
    with pytest.raises(InputError, match=r"R1\.fastq\.gz"):
        read_files(tmp_path_factory.getbasetemp(), bytes(corrupt), suffix=".fastq.gz")


def test_reader_and_trimmer_match_reference_on_mutated_files(tmp_path):
    accepted_count = fuzz_reader(range(200), tmp_path)
    assert 40 < accepted_count < 160


@pytest.mark.slow
def test_kernels_stay_in_bounds_on_mutated_files():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    script = Path(__file__).parents[1] / "support" / "fastq_fuzz.py"
    subprocess.run([sys.executable, "-P", script, "500"], env=environment, check=True, timeout=600)


def measure_quality(batches):
    quality = ReadQuality()
    for batch in batches:
        quality.add_batch(batch)
    return quality.compute_metrics()


def test_read_quality_covers_whole_file(tmp_path):
    good, poor = b"@a\nGGCCGGCCNN\n+\nIIIIIIIIII\n", b"@a\nATAT\n+\n++++\n"
    assert measure_quality(read_files(tmp_path, good * 4096 + poor * 4096)) == {
        "read_length": 7.0,
        "mean_quality": round((10 * 40 + 4 * 10) / 14, 1),
        "q30_share": round(10 / 14, 4),
        "gc_share": round(8 / 12, 4),
    }


@pytest.mark.parametrize(
    ("qualities", "expected"),
    [("h" * 20, 40), ("hB" * 10, 21), ("I" * 20, 40), ("S" * 20, 50), ("~" * 20, 93)],
)
def test_read_batches_converts_only_phred64(tmp_path, qualities, expected):
    batches = read_files(tmp_path, format_records(5000, qualities=qualities))
    assert measure_quality(batches)["mean_quality"] == expected
    assert batches[-1].progress == 1


def test_encoders_format_both_mates():
    batch = make_batch(["ACG"], ["TN"])
    assert encode_tabular(batch) == b"r0\tACG\tIII\tTN\tII\n"
    assert encode_fasta(batch, 2) == b">r0\nTN\n"
    assert encode_sam(batch).decode().split("\n") == [
        "r0\t77\t*\t0\t0\t*\t*\t0\t0\tACG\tIII",
        "r0\t141\t*\t0\t0\t*\t*\t0\t0\tTN\tII",
        "",
    ]
