# The peers of gene_sets.py. Arguments: the data directory, then the studies to run vst on.
suppressPackageStartupMessages(library(edgeR))
arguments <- commandArgs(trailingOnly = TRUE)
locate <- function(...) file.path(arguments[1], ...)
read_counts <- function(study) {
  as.matrix(read.delim(locate(study, "counts.tsv.gz"), row.names = 1, check.names = FALSE))
}
write_result <- function(table, name) write.table(table, paste0(name, ".tsv"), sep = "\t")

for (study in arguments[-1]) write_result(DESeq2::vst(read_counts(study)), paste0("vst-", study))

samples <- read.delim(locate("airway", "samples.tsv"))
design <- model.matrix(~ subject + I(condition == "dex"), samples)
y <- DGEList(read_counts("airway"), group = samples$condition)
v <- voom(calcNormFactors(y[filterByExpr(y), , keep.lib.sizes = FALSE]), design)
symbols <- read.delim(locate("airway", "symbols.tsv.gz"))
lines <- strsplit(readLines(locate("airway", "go_bp.gmt.gz")), "\t")
sets <- setNames(lapply(lines, `[`, -(1:2)), sapply(lines, `[`, 1))
index <- ids2indices(sets, symbols$symbol[match(rownames(v), symbols$gene_id)])
index <- index[lengths(index) >= 3]
write_result(camera(v, index, design), "camera-default")
write_result(camera(v, index, design, inter.gene.cor = NA), "camera-estimated")
