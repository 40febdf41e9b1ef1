"""Differential fuzzing of the FASTQ reader and the trimmer against plain Python.

NUMBA_BOUNDSCHECK=1 python -P tests/support/fastq_fuzz.py CASE_COUNT
"""

import random
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from reads2de.core.errors import InputError
from reads2de.quantification import fastq
from reads2de.quantification.aligners.encoding import encode_tabular
from reads2de.quantification.batch import BASES, QUALITIES
from reads2de.quantification.read_quality import ReadQuality
from reads2de.quantification.trimming import ADAPTERS, trim_batch

RECORD = re.compile(
    rb"[\r\n]*@[^\n]*\n([ACGTUNRYKMSWBDHVXacgtunrykmswbdhvx.]{0,1000})\r?\n\+[^\n]*\n([!-~]*)\r?\n"
)


def parse_in_python(text):
    """Return each record's bases and qualities, or None if `text` is invalid."""
    text, offset, records = text + b"\n", 0, []
    while (match := RECORD.match(text, offset)) and len(match[1]) == len(match[2]):
        bases = re.sub("[^ACGT]", "N", match[1].decode().upper().replace("U", "T"))
        records.append((bases or "N", match[2].decode() or "!"))
        offset = match.end()
    return None if text[offset:].strip(b"\r\n") else records or None


def trim_in_python(bases, adapter):
    for start in range(len(bases) - 4):
        overlap = bases[start : start + len(adapter)]
        if sum(a != b for a, b in zip(overlap, adapter, strict=False)) <= (len(overlap) >= 10):
            return bases[:start]
    return bases


def generate_file(rng, adapter):
    text = bytearray()
    for number in range(rng.randint(1, 12)):
        length = rng.choice([0, 1, 20, 63, 64, 65, 127, 128, 1000, rng.randint(0, 200)])
        bases = rng.choices("ACGT", k=length)
        start = rng.choice([rng.randint(0, length), max(length - rng.randint(0, 14), 0)])
        bases[start:] = [base if rng.random() < 0.93 else "N" for base in adapter] + bases
        qualities = "".join(rng.choices("#+@IJ", k=length))
        lines = [f"@{'x' * rng.randint(0, 70)}{number}x", "".join(bases[:length]), "+", qualities]
        text += rng.choice(["\n", "\n", "\r\n"]).join([*lines, ""]).encode()
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        offset = rng.choice(
            [rng.randint(0, len(text)), text.find(b"\n", rng.randint(0, len(text)))]
        )
        removed_count = rng.choice([0, 1, 1, 1, 70, 10**6])
        inserted = rng.choice([b"", b"\n", b"\r", b"@", b"+", b"a", b"\0", rng.randbytes(1)])
        text[offset : offset + removed_count] = inserted
    return bytes(text)


def fuzz_reader(seeds, directory):
    """Assert agreement on a mutated file per seed, and return how many files were valid."""
    path, accepted_count = directory / "reads.fastq", 0
    for seed in seeds:
        rng = random.Random(seed)
        kit = rng.choice(list(ADAPTERS))
        path.write_bytes(text := generate_file(rng, ADAPTERS[kit][0]))
        expected = parse_in_python(text)
        sizes = {"_CHUNK_BYTES": rng.choice([23, 64, 1000]), "_BATCH_READS": rng.choice([2, 4, 16])}
        try:
            with patch.multiple(fastq, **sizes, _is_phred64=lambda _: False):
                batches = list(fastq.read_batches([path]))
        except InputError:
            assert expected is None, seed
            continue
        actual, trimmed = [], []
        for batch in batches:
            (reads,) = batch.mates
            actual += zip(reads.list_texts(BASES), reads.list_texts(QUALITIES), strict=True)
            ReadQuality().add_batch(batch)
            lines = encode_tabular(trim_batch(batch, kit)).decode().splitlines()
            trimmed += [line.split("\t")[1] for line in lines]
        assert actual == expected, seed
        expected_bases = [trim_in_python(bases, ADAPTERS[kit][0]) for bases, _ in expected]
        assert trimmed == [bases for bases in expected_bases if len(bases) >= 18], seed
        accepted_count += 1
    return accepted_count


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        seeds = range(1000, 1000 + int(sys.argv[1]))
        print(f"{fuzz_reader(seeds, Path(temporary_directory))} of {len(seeds)} files were valid")
