# A plain session after each package's quick start. Arguments: package, counts, sheet, formula.
# Writes the p-values and FDRs of the last coefficient, and the p-values of the last term.
arguments <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(arguments[1], character.only = TRUE))
counts <- read.delim(arguments[2], row.names = 1)
samples <- read.delim(arguments[3], colClasses = "character")
samples[] <- lapply(samples, function(values) factor(values, unique(values)))
formula <- as.formula(arguments[4])
design <- model.matrix(formula, samples)
last_term <- which(attr(design, "assign") == max(attr(design, "assign")))

if (arguments[1] == "edgeR") {
  y <- DGEList(counts, group = samples$condition)
  y <- calcNormFactors(y[filterByExpr(y), , keep.lib.sizes = FALSE])
  fit <- glmQLFit(estimateDisp(y, design), design)
  table <- topTags(glmQLFTest(fit), n = Inf, sort.by = "none")$table[c("logFC", "PValue", "FDR")]
  table$term <- glmQLFTest(fit, coef = last_term)$table$PValue
} else {
  dataset <- DESeqDataSetFromMatrix(counts, samples, formula)
  table <- as.data.frame(results(DESeq(dataset, quiet = TRUE)))[c(2, 5, 6)]
  table$term <- table$pvalue
  if (length(last_term) > 1) {
    reduced <- reformulate(c("1", head(labels(terms(formula)), -1)))
    table$term <- results(DESeq(dataset, "LRT", reduced = reduced, quiet = TRUE))$pvalue
  }
}
names(table) <- c("log2fc", "p_value", "fdr", "term_p_value")
write.table(table, stdout(), sep = "\t")
