# Usage: Rscript peers.R PEER DIRECTORY
# Reads counts.tsv, samples.tsv (with `condition`) and contrasts.tsv (contrast, then a weight for
# each condition; rows of one name are tested jointly) in each subdirectory that has no PEER.tsv,
# and writes PEER.tsv there. Every peer runs with its own default filter and normalization.
args <- commandArgs(trailingOnly = TRUE)

format_result <- function(name, genes, log2fc, p_value, fdr, shrunk = NA) {
  data.frame(contrast = name, gene = genes, log2fc, log2fc_shrunk = shrunk, p_value, fdr)
}

filter_and_normalize <- function(counts, design) {
  dge <- edgeR::DGEList(counts)
  edgeR::calcNormFactors(dge[edgeR::filterByExpr(dge, design), , keep.lib.sizes = FALSE])
}

run_edger <- function(counts, samples, design, contrasts, fold_change = 1) {
  dge <- edgeR::estimateDisp(filter_and_normalize(counts, design), design)
  fit <- edgeR::glmQLFit(dge, design, robust = TRUE)
  if (fold_change > 1) contrasts <- Filter(function(weights) ncol(weights) == 1, contrasts)
  Map(function(name, weights) {
    table <- if (fold_change > 1) {
      edgeR::glmTreat(fit, contrast = weights, lfc = log2(fold_change))$table
    } else {
      edgeR::glmQLFTest(fit, contrast = weights)$table
    }
    log2fc <- if (ncol(weights) == 1) table$logFC else NA
    format_result(name, rownames(table), log2fc, table$PValue, p.adjust(table$PValue, "BH"))
  }, names(contrasts), contrasts)
}

# Two rounds of voom and duplicateCorrelation, as limma's authors recommend.
run_limma <- function(counts, samples, design, contrasts) {
  dge <- filter_and_normalize(counts, design)
  block <- samples$subject
  correlation <- limma::duplicateCorrelation(limma::voom(dge, design), design, block = block)
  logs <- limma::voom(dge, design, block = block, correlation = correlation$consensus)
  correlation <- limma::duplicateCorrelation(logs, design, block = block)
  fit <- limma::lmFit(logs, design, block = block, correlation = correlation$consensus)
  Map(function(name, weights) {
    table <- limma::topTable(limma::eBayes(limma::contrasts.fit(fit, weights)), number = Inf)
    log2fc <- if (ncol(weights) == 1) table$logFC else NA
    format_result(name, rownames(table), log2fc, table$P.Value, table$adj.P.Val)
  }, names(contrasts), contrasts)
}

# Two conditions, with lfcShrink's priors: its own normal one, and apeglm and ashr if installed.
run_deseq2_shrinkage <- function(counts, samples, design, contrasts) {
  dataset <- DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(counts, samples, ~condition), quiet = TRUE)
  plain <- DESeq2::results(dataset)
  priors <- c("normal", intersect(c("apeglm", "ashr"), rownames(installed.packages())))
  lapply(priors, function(prior) {
    shrunk <- DESeq2::lfcShrink(dataset, coef = 2, type = prior, quiet = TRUE)$log2FoldChange
    format_result(prior, rownames(plain), plain$log2FoldChange, plain$pvalue, plain$padj, shrunk)
  })
}

# The time course of Bioconductor's RNA-seq workflow.
run_deseq2_lrt <- function(counts, samples, design, contrasts) {
  dataset <- DESeq2::DESeqDataSetFromMatrix(counts, samples, ~ strain * minute)
  dataset <- DESeq2::DESeq(dataset, test = "LRT", reduced = ~ strain + minute, quiet = TRUE)
  table <- DESeq2::results(dataset, alpha = 0.05)
  list(format_result("strain:minute", rownames(table), NA, table$pvalue, table$padj))
}

# What reads2de reports for ~ strain * minute, without shrinkage: three terms and 16 comparisons.
run_deseq2_factorial <- function(counts, samples, design, contrasts) {
  coding <- list(strain = "contr.sum", minute = "contr.sum")
  full <- model.matrix(~ strain * minute, samples, contrasts.arg = coding)
  dataset <- DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(counts, samples, ~condition), quiet = TRUE)
  times <- c(0, 15, 30, 60, 120, 180)
  wt <- paste0("wt_", times, "min")
  mut <- paste0("mut_", times, "min")
  tables <- Map(
    function(level, versus) DESeq2::results(dataset, contrast = c("condition", level, versus)),
    c(mut, wt[-1], mut[-1]), c(wt, rep(wt[1], 5), rep(mut[1], 5))
  )
  for (term in 1:3) {
    reduced <- full[, attr(full, "assign") != term]
    tested <- DESeq2::nbinomLRT(dataset, full = full, reduced = reduced, quiet = TRUE)
    tables <- c(tables, DESeq2::results(tested))
  }
  Map(function(name, table) {
    format_result(name, rownames(table), table$log2FoldChange, table$pvalue, table$padj)
  }, seq_along(tables), tables)
}

peers <- list(
  edger = run_edger,
  treat = function(...) run_edger(..., fold_change = 1.5),
  limma = run_limma,
  deseq2_shrinkage = run_deseq2_shrinkage,
  deseq2_lrt = run_deseq2_lrt,
  deseq2_factorial = run_deseq2_factorial
)
if (startsWith(args[1], "deseq2")) invisible(loadNamespace("DESeq2"))

for (directory in list.dirs(args[2], recursive = FALSE)) {
  output <- file.path(directory, paste0(args[1], ".tsv"))
  if (file.exists(output)) next
  read <- function(name, ...) read.delim(file.path(directory, name), check.names = FALSE, ...)
  counts <- as.matrix(read("counts.tsv", row.names = 1))
  samples <- read("samples.tsv", colClasses = "factor")
  design <- model.matrix(~ 0 + condition, samples)
  weights <- read("contrasts.tsv")
  contrasts <- lapply(split(weights[levels(samples$condition)], weights$contrast), function(rows) {
    unname(t(as.matrix(rows)))
  })
  timing <- system.time(tables <- peers[[args[1]]](counts, samples, design, contrasts))
  cat(timing[["elapsed"]], file = file.path(directory, "seconds.txt"))
  write.table(do.call(rbind, tables), output, sep = "\t", quote = FALSE, row.names = FALSE)
}
