"""Small annotations and genomes."""

import random


def format_rows(*lines, contig="1"):
    """Format rows given as "type start end strand attributes"."""
    return "".join(
        f"{contig}\tx\t{row_type}\t{start}\t{end}\t.\t{strand}\t.\t{attributes}\n"
        for row_type, start, end, strand, attributes in (line.split(" ", 4) for line in lines)
    )


def draw_sequence(length, seed):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def write_duplicated_reference(directory):
    """Write genome.fa and genes.gtf, with a PAR gene on X and Y and an alternate copy of MHC.

    Return the sequence of each gene that should be counted.
    """
    region, autosome = draw_sequence(3000, 1), draw_sequence(6000, 2)
    contigs = {
        "chr6": autosome,
        "chrX": "N" * 100 + region + draw_sequence(4000, 3),
        "chrY": "N" * 200 + region.lower() + "N" + draw_sequence(3000, 4),
        "chr6_GL000250v2_alt": autosome[500:3000],
    }
    genes = {
        "MHC": ("chr6", 1000),
        "ACTB": ("chr6", 4000),
        "CD99": ("chrX", 600),
        "SRY": ("chrY", 4000),
        "CD99_PAR_Y": ("chrY", 700),
        "MHC_2": ("chr6_GL000250v2_alt", 500),
    }
    (directory / "genome.fa").write_text("".join(f">{n}\n{s}\n" for n, s in contigs.items()))
    (directory / "genes.gtf").write_text(
        "".join(
            format_rows(
                f'exon {start + 1} {start + 1000} + gene_id "{gene}"; transcript_id "{gene}.1";',
                contig=contig,
            )
            for gene, (contig, start) in genes.items()
        )
    )
    primary = list(genes.items())[:4]
    return {gene: contigs[contig][start : start + 1000] for gene, (contig, start) in primary}
