# edgeR with the multiDE paper's settings, on a finished example study.
# Usage: Rscript benchmarks/report/multide_paper_edger.R STUDY/results
suppressPackageStartupMessages(library(edgeR))
directory <- commandArgs(trailingOnly = TRUE)
counts <- read.delim(file.path(directory, "counts.tsv"), row.names = 1)
samples <- read.delim(file.path(directory, "design.tsv"))
design <- model.matrix(reformulate(intersect(c("subject", "condition"), names(samples))), samples)

y <- estimateGLMCommonDisp(calcNormFactors(DGEList(counts)), design)
y <- estimateGLMTagwiseDisp(y, design)
test <- glmLRT(glmFit(y, design), coef = grep("^condition", colnames(design)))
p_values <- setNames(test$table$PValue, rownames(counts))

cat("p < 0.05:", sum(p_values < 0.05), " Bonferroni:", sum(p_values < 0.05 / nrow(counts)), "\n")
print(round(p_values[grep("(^|\\|)(L?ACTB|GAPDH|NONO|PGK1|PPIH)$", names(p_values))], 4))
