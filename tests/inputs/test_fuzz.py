"""A malformed table raises InputError and nothing else."""

import random
from contextlib import suppress

import pytest

from reads2de.core.errors import InputError
from reads2de.inputs.counts import list_count_columns, read_counts
from reads2de.inputs.gene_tables import read_symbols, read_tx2gene
from reads2de.inputs.published import read_published_results
from reads2de.inputs.sheet import read_sheet
from support.inputs import format_rows, make_sheet, write_file

TABLES = [
    "gene symbol a b|g1 A 1 2|g2 B 3 4",
    "sample g1 g2 g3|a 1 2 3|b 4 5 6",
    "tx gene_id a b|ENST1 g1 1 2|ENST2 g1 3 4",
    "sample condition batch|a x 1|b y 2",
    "sample a b|condition x y",
    "group replicate|x 1|y 1",
    "gene logFC FDR Regulation|g1 1 0.1 up|g2 2 0.5 down",
    "Name Length EffectiveLength TPM NumReads|ENST1 9 5 1.5 2|ENST2 9 5 2.5 3",
    "N_noFeature 5 6 7|g1 1 2 3",
]
CELLS = ["", "", "NA", "0", "-1", "1,5", '"', "#", " ", *" ".join(TABLES).replace("|", " ").split()]
SHEET = make_sheet("a", "b")
SEED_COUNT = 60


def mutate_table(rng):
    rows = [line.split() for line in rng.choice(TABLES).split("|")]
    for _ in range(rng.randint(1, 4)):
        row = rng.choice(rows)
        start = rng.randrange(len(row) + 1)
        row[start : start + rng.choice([0, 1, 1, 9])] = rng.choices(CELLS, k=rng.choice([0, 1, 1]))
    return format_rows(rows, rng.choice("\t,; "))


@pytest.mark.slow
def test_readers_raise_only_input_errors(tmp_path):
    tx2gene = write_file(tmp_path / "tx2gene.csv", "ENST1,g1\nENST2,g1\n")
    readers = [
        lambda path: read_counts(path, SHEET),
        lambda path: read_counts(path, SHEET, tx2gene),
        lambda path: read_counts(path.parent, make_sheet("a"), tx2gene),
        lambda path: read_sheet(path, control="x"),
        lambda path: read_symbols(path, ["g1"]),
        list_count_columns,
        read_tx2gene,
        read_published_results,
    ]
    accepted_count = 0
    for seed in range(SEED_COUNT):
        path = write_file(tmp_path / "files" / "a.txt", mutate_table(random.Random(seed)))
        for read in readers:
            with suppress(InputError):
                read(path)
                accepted_count += 1
    assert 0 < accepted_count < SEED_COUNT * len(readers)
