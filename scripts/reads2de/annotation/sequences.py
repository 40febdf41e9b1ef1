"""Extract the sequence of genes and transcripts from the genome."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import polars as pl

from reads2de.annotation.genome import read_contigs
from reads2de.annotation.kernels.layout import MINUS
from reads2de.annotation.rows import read_rows
from reads2de.core.files import write_atomically

_COMPLEMENT = bytes.maketrans(b"ACGTRYKMBDHV", b"TGCAYRMKVHDB")


def compute_gc_fractions(genome: Path, intervals: pl.DataFrame) -> dict[str, float]:
    """Return G+C over A+C+G+T for each gene of `intervals` (contig, gene, start, end)."""
    by_contig = {name: group for (name,), group in intervals.group_by("contig")}
    gc_counts, base_counts = Counter[str](), Counter[str]()
    for contig, sequence in read_contigs(genome, by_contig):
        for gene, start, end in by_contig[contig].select("gene", "start", "end").iter_rows():
            at_count, gc_count = (
                sum(sequence.count(base, start, end) for base in bases) for bases in (b"AT", b"GC")
            )
            gc_counts[gene] += gc_count
            base_counts[gene] += gc_count + at_count
    return {gene: gc_counts[gene] / count for gene, count in base_counts.items() if count}


def write_transcript_sequences(genome: Path, annotation_directory: Path, target: Path) -> None:
    """Write the spliced transcripts of a prepared annotation as FASTA, 5' to 3'."""
    rows = read_rows(annotation_directory / "exons.gtf", (), ["transcript_id"], quoted=True)
    transcripts = rows.attributes["transcript_id"]
    columns = {"transcript": transcripts.codes, "strand": rows.strand}
    exons = pl.DataFrame(columns | {"start": rows.start, "end": rows.end})
    groups = exons.with_columns(contig=rows.contig.codes).partition_by("contig", include_key=False)
    by_contig = dict(zip(rows.contig.labels, groups, strict=True))  # both in order of appearance
    with write_atomically(target) as temporary_path, temporary_path.open("wb") as stream:
        for contig, sequence in read_contigs(genome, by_contig):
            for (code, strand), group in groupby(by_contig[contig].iter_rows(), itemgetter(0, 1)):
                bases = b"".join(sequence[start:end] for *_, start, end in group)
                if strand == MINUS:
                    bases = bases.translate(_COMPLEMENT)[::-1]
                stream.write(b">%s\n%s\n" % (transcripts.labels[code].encode(), bases))
