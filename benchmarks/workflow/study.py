"""The simulated study and the indexes that all pipelines start from, cached in a directory."""

import gzip
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reads2de.annotation.prepare import prepare_annotation
from reads2de.annotation.sequences import write_transcript_sequences
from reads2de.core.files import write_text
from reads2de.quantification.index import ensure_index
from reads2de.simulate.annotated import read_genome, simulate_abundances
from reads2de.simulate.reads import Library, write_reads

SAMPLES = {f"{condition}_{n}": condition for condition in ("control", "treated") for n in (1, 2, 3)}
# Without the option, Salmon asks its developers' server for a newer version.
SALMON = ("salmon", "--no-version-check")

_LIBRARY = Library(strandedness="reverse")
_DE_GENE_FRACTION = 0.1
_DISPERSION = 0.03


@dataclass(frozen=True)
class Study:
    directory: Path
    genome: Path
    gtf: Path
    pair_count: int
    cores: int

    @property
    def annotation(self) -> Path:
        return self.directory / "annotation"

    @property
    def sheet(self) -> Path:
        return self.directory / f"reads-{self.pair_count}" / "samples.tsv"

    def get_read_paths(self, sample: str) -> list[Path]:
        return [self.sheet.with_name(f"{sample}_{mate}.fastq.gz") for mate in (1, 2)]

    def ensure_index(self, aligner: str) -> Path:
        return ensure_index(aligner, self.genome, self.annotation, self.cores)

    def ensure_salmon_index(self) -> Path:
        index, fasta = self.directory / "salmon-index", self.directory / "transcripts.fa"
        if not (index / "versionInfo.json").exists():
            write_transcript_sequences(self.genome, self.annotation, fasta)
            command = [*SALMON, "index", "-t", fasta, "-i", index, "-p", str(self.cores)]
            subprocess.run(command, check=True, capture_output=True)
        return index

    def simulate_reads(self) -> None:
        prepare_annotation(self.gtf, self.annotation, self.genome)
        if self.sheet.exists():
            return
        self.sheet.parent.mkdir(exist_ok=True)
        rng = np.random.default_rng(1)
        transcripts = read_genome(self.genome, self.annotation).transcripts()
        gene_count = len(transcripts)
        probabilities = simulate_abundances(transcripts, _LIBRARY.fragment_mean, rng)
        fold_changes = 2 ** (
            rng.normal(0, 1, gene_count) * (rng.random(gene_count) < _DE_GENE_FRACTION)
        )
        for sample, condition in SAMPLES.items():
            means = probabilities * rng.gamma(1 / _DISPERSION, _DISPERSION, gene_count)
            means *= fold_changes if condition == "treated" else 1
            counts = rng.multinomial(self.pair_count, means / means.sum())
            write_reads(self.get_read_paths(sample), transcripts, counts, _LIBRARY, rng)
        write_sheet(self.sheet, SAMPLES)

    def write_large_sheet(self, directory: Path, count: int) -> Path:
        """Write a sheet of `count` samples, each with its own files of one read pair."""
        samples = {f"s{n}": ("control", "treated")[n % 2] for n in range(count)}
        for sample in samples:
            for mate, bases in ((1, "ACGT" * 25), (2, "TTGA" * 25)):
                record = f"@{sample}\n{bases}\n+\n{'F' * len(bases)}\n".encode()
                (directory / f"{sample}_{mate}.fastq.gz").write_bytes(gzip.compress(record))
        write_sheet(directory / "samples.tsv", samples)
        return directory / "samples.tsv"


def write_sheet(path: Path, samples: dict[str, str]) -> None:
    rows = (f"{s}\t{level}\t{s}_1.fastq.gz\t{s}_2.fastq.gz\n" for s, level in samples.items())
    write_text(path, "sample\tcondition\tfastq_1\tfastq_2\n" + "".join(rows))
