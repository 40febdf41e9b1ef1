"""Small sheets, tables and studies for the tests of the readers and the preflight."""

import gzip
import random

import pandas as pd
import pytest
import xlsxwriter

from reads2de.config.io import format_config
from reads2de.core.errors import InputError
from reads2de.inputs.sheet import convert_sheet_frame


def write_file(path, content):
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
    return path


def format_rows(rows, delimiter="\t", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def write_workbook(path, **worksheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in worksheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def make_sheet(*names, exclude=(), **columns):
    return convert_sheet_frame(
        pd.DataFrame({"sample": names, "condition": "a", **columns}), exclude
    )


def get_error_message(function, *arguments, **options):
    with pytest.raises(InputError) as error:
        function(*arguments, **options)
    return str(error.value)


def make_random_bases(seed, length):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def format_fastq(seed, names=None):
    names = names or [f"M1:7:FC:1:{seed // 2}:{number}:9" for number in range(60)]
    bases = make_random_bases(seed, 30 + len(names))
    return "".join(f"@{name}\n{bases[n : n + 30]}\n+\n{'I' * 30}\n" for n, name in enumerate(names))


def format_gtf(ends):
    return "".join(
        f'{contig}\tx\texon\t1\t{end}\t.\t+\t.\tgene_id "g{contig}"; transcript_id "t{contig}";\n'
        for contig, end in ends.items()
    )


def format_fasta(lengths):
    return "".join(
        f">{name} x\n{make_random_bases(1, length)}\n" for name, length in lengths.items()
    )


class SmallStudy:
    """Four paired samples that pass the preflight until a test modifies them."""

    def __init__(self, directory):
        self.directory = directory
        self.config = {
            "samples": "samples.tsv",
            "control": "mock",
            "genome": "genome.fa",
            "annotation": "genes.gtf",
            "aligner": "builtin",
        }
        self.rows = pd.DataFrame(
            {
                "sample": ["s0", "s1", "s2", "s3"],
                "condition": ["mock", "mock", "drug", "drug"],
                "fastq_1": [f"s{n}_R1.fq.gz" for n in range(4)],
                "fastq_2": [f"s{n}_R2.fq.gz" for n in range(4)],
            }
        )
        for seed in range(8):
            self.save(f"s{seed // 2}_R{seed % 2 + 1}.fq.gz", format_fastq(seed))
        self.save("genome.fa", format_fasta({"1": 2000, "2": 1000}))
        self.save("genes.gtf", format_gtf({"1": 1900, "2": 900}))

    def save(self, name, content):
        return write_file(self.directory / name, content)

    def write_config(self, extra=""):
        self.save("samples.tsv", self.rows.to_csv(sep="\t", index=False))
        return self.save("config.yaml", format_config(self.config) + extra)
