"""Feed corrupt BAM records and annotations to the kernels; run with NUMBA_BOUNDSCHECK=1.

Prints how many inputs of each type were accepted and how many rejected. Anything else is a failure.
"""

import gzip
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from reads2de.annotation.features import read_features
from reads2de.annotation.genes import read_gene_models
from reads2de.annotation.index import build_index
from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting import engine
from reads2de.counting.kernels.mates import drop_emitted
from reads2de.counting.options import MODES, NONUNIQUE_MODES, CountingOptions
from support.counting import write_alignments, write_annotation

EXTREMES = (
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\x80",
    b"\0\0\0\0",
    b"\xff\xff",
    b"\0",
)
TOKENS = (b"CGBI", b"NHB", b"Z", b'"', b";", b"\t", b"\n", b"\r", b"=", b"9" * 9, b"Parent=g1;ID=")


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        offset = rng.randrange(len(data))
        patch = rng.choice((rng.randbytes(1), rng.choice(EXTREMES), rng.choice(TOKENS)))
        data[offset : offset + (len(patch) if rng.random() < 0.9 else rng.randrange(9))] = patch
    return bytes(data if rng.random() < 0.95 else data[: rng.randrange(len(data))])


def run_fuzzer(directory, rounds):
    genes = write_annotation(directory / "genes.gtf", 0)
    index = build_index(read_features(genes, ["exon"], ["gene_id"], [], True, 1).intervals, genes)
    bams = [
        gzip.decompress(write_alignments(directory / "a.bam", seed, layout, 12).read_bytes())
        for seed, layout in enumerate(("single", "paired", "paired", "mixed") * 5)
    ]
    gtf = genes.read_bytes()
    texts = (gtf, gtf.replace(b' "', b"=").replace(b'"', b""))
    engine.INITIAL_ARENA_WORDS = 64

    def count_corrupt_bam(rng):
        choices = (
            MODES,
            NONUNIQUE_MODES,
            ("name", "pos", "any"),
            (0, 10),
            (False, True),
            (False, True),
        )
        options = CountingOptions(STRANDEDNESS_VALUES, *map(rng.choice, choices))
        data = b"BAM\1" + corrupt_bytes(rng.choice(bams)[4:], rng)
        engine.count_alignments(iter([data]), "fuzzed", index, options, len)

    def read_corrupt_annotation(rng):
        genes.write_bytes(corrupt_bytes(rng.choice(texts), rng))
        build_index(read_gene_models(genes).get_intervals(), genes)

    outcomes = Counter()
    for seed in range(rounds):
        for attempt in (count_corrupt_bam, read_corrupt_annotation):
            try:
                attempt(random.Random(seed))
                outcomes[attempt, "accepted"] += 1
            except InputError:
                outcomes[attempt, "rejected"] += 1
    return [
        outcomes[attempt, end]
        for attempt in (count_corrupt_bam, read_corrupt_annotation)
        for end in ("accepted", "rejected")
    ]


if __name__ == "__main__":
    with pytest.raises(IndexError):  # proves that the checks are on
        drop_emitted(np.ones(1, np.int64), 0, 1)
    with TemporaryDirectory() as directory:
        print(*run_fuzzer(Path(directory), int(sys.argv[1])))
