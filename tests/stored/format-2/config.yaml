## A reads2de study. Paths are relative to this file.
## To set a key that is shown as a comment, remove its '# '.

#### Study

## The version of this file's format. Do not change it.
format_version: 1

## The sample sheet.
samples: samples.tsv

#### Design

## The condition that fold changes are measured against. Required without a formula.
control: 'no'

## The column of the sample sheet to compare.
# condition: condition

## Columns of the sample sheet to adjust for, besides subject and batch.
# covariates: []

## Columns whose numbers name groups, such as lanes.
# categorical: []

## Columns whose whole numbers are to be fitted as a slope.
# numeric: []

## A model over the columns of the sample sheet. Each of its terms is tested.
# formula: ~ strain * minute  # an example

## For each factor of the formula, the level that the others are compared with.
# reference_levels: {strain: wt}  # an example

## Further contrasts to test, each a name and weights over conditions that sum to 0.
# contrasts: {dose: {high: 1, low: -1}}  # an example

## The contrasts test whether a change exceeds this ratio, such as 1.5.
# min_fold_change: 1

## Samples of the sheet to leave out.
# exclude_samples: []

#### From reads

## The genome as FASTA, a path or URL. Not needed with index or BAM files.
# genome: genome.fa.gz  # an example

## The genes as GTF or GFF3, a path or URL.
# annotation: genes.gtf.gz  # an example

## Instead of genome and annotation: a named reference to download, such as hg19 or ensembl:mus_musculus:115.
# reference: hg19  # an example

## builtin, which needs no other program, or hisat2, star or salmon.
# aligner: builtin  # an example

## A prebuilt index for that aligner. Without it, one is built and cached.
# index: index  # an example

## STAR's genomeSAindexNbases. Without it, it follows from the genome's length.
# star_index_bases: 10  # an example

## Adapter trimming: auto (where the reads need it), always or never.
# trim: auto

## reads2de, or htseq to count with htseq-count itself.
# counter: reads2de

## Keep the alignments as BAM files.
# keep_bam: false

## Keep downloaded reads after counting.
# keep_reads: false

## Also run MultiQC, which must be on PATH.
# multiqc: false

## Samples to analyse although they fail the checks of alignment or strandedness.
# accept_samples: []

#### From counts

## A count table, or a directory or tar of per-sample files; a path or URL. If it is set, reads are not used.
counts: table.tsv

#### Genes

## For transcript-level counts: a table of transcript and gene IDs, or a GTF or GFF3 file. A study's `annotation` serves if it is not set.
# tx2gene: tx2gene.tsv  # an example

## A table of gene IDs and symbols, for counts that have IDs alone.
# symbols: symbols.tsv  # an example

## The authors' table of results or list of genes, to check how far it is reproduced.
# published_results: table_s2.xlsx  # an example

#### Statistics

## A gene passes the max-count filter if its largest count in every condition is above this; -1 passes all.
# max_count_above: 50

## What multide, sseq and contrasts test: all expressed genes, or with max-count only those that pass that filter, as the published methods always do.
# tested_genes: expressed

## tmm, median, total, quantile or median-of-ratios.
# normalization: tmm

## Spike-ins or stable genes to normalize by, as IDs or symbols; * matches any text.
# control_genes: [ERCC-*]  # an example

## Correct each sample's bias by GC content and gene length.
# within_lane_normalization: false

## A table of gene IDs, gc_fraction and length for that correction. A study from reads takes them from its genome and annotation.
# gene_properties: genes.tsv  # an example

## Estimate unrecorded differences between samples, and remove their effects.
# latent_factors: true

## How multiDE's dispersions are estimated: edger or deseq2.
# dispersion: edger

## The tests: multide, sseq, and the published forms multide-2016 and sseq-2013.
# methods: [multide, sseq]

## sSeq's comparisons, each [condition, versus]. Without them, each condition against the control.
# comparisons: [[high, low]]  # an example

## The number of top genes from which multide-2016 estimates the shared pattern.
# pattern_genes: 500  # an example

## The false discovery rate at which a gene is called significant.
fdr: 0.1

#### Housekeeping genes and gene sets

## The species, which selects the default housekeeping genes.
# organism: Homo sapiens  # an example

## Genes that should not change, as symbols or IDs. Without it, the organism's list.
# housekeeping: [ACTB, GAPDH, NONO, PGK1, PPIH]  # an example

## GMT files for the enrichment analysis, paths or URLs.
# gene_sets: []

## For GO enrichment: the ontology (OBO), a path or URL.
# go_ontology: go-basic.obo  # an example

## For GO enrichment: the species' annotations (GAF), a path or URL.
# go_annotations: annotations.gaf.gz  # an example

#### Downloads

## The checksum of each download, as URL: algorithm:hex.
# checksums: {}

## The GEO series that the study comes from, for the report.
# series: GSE52778  # an example
