# Runs edgeR or DESeq2 with default settings on the matrices that bioconductor.py provides.
# The result has a row for each hypothesis and gene.

read_matrix <- function(path) {
  values <- readBin(path, "double", file.size(path) / 8)
  matrix(values[-1], nrow = values[1])
}

counts <- read_matrix("counts")
rownames(counts) <- seq_len(nrow(counts))
condition <- factor(read_matrix("condition"))
model <- read_matrix("model")
colnames(model) <- paste0("x", seq_len(ncol(model)))
contrasts <- read_matrix("contrasts")  # coefficients x contrasts
columns_by_hypothesis <- split(seq_len(ncol(contrasts)), read_matrix("hypothesis"))

# Each function fits the model, and returns a function that tests a matrix of contrasts.
fit_edger <- function() {
  y <- DGEList(counts, group = condition)
  y <- calcNormFactors(y[filterByExpr(y), , keep.lib.sizes = FALSE])
  fit <- glmQLFit(estimateDisp(y, model), model)
  library_sizes <- y$samples$lib.size * y$samples$norm.factors
  means <- rowMeans(cpm(y)) * exp(mean(log(library_sizes))) / 1e6
  function(contrast) {
    table <- topTags(glmQLFTest(fit, contrast = contrast), n = Inf, sort.by = "none")$table
    log2fc <- if (ncol(contrast) == 1) table$logFC else NA
    cbind(as.integer(rownames(y)), means, log2fc, NA, table$F, table$PValue, table$FDR)
  }
}

fit_deseq2 <- function() {
  # DESeq2 applies its outlier rule for two groups only if the design is a formula.
  is_two_groups <- ncol(model) == 2 && all(model[, 2] == (condition == 1))
  samples <- data.frame(condition)
  dataset <- DESeqDataSetFromMatrix(counts, samples, if (is_two_groups) ~condition else model)
  delayedAssign("wald", DESeq(dataset, quiet = TRUE))
  function(contrast) {
    if (ncol(contrast) == 1) {
      table <- results(wald, contrast = contrast[, 1])
    } else {
      null_space <- qr.Q(qr(contrast), complete = TRUE)[, -seq_len(ncol(contrast)), drop = FALSE]
      reduced <- model %*% null_space
      colnames(reduced) <- paste0("r", seq_len(ncol(reduced)))
      table <- results(DESeq(dataset, "LRT", full = model, reduced = reduced, quiet = TRUE))
      table$log2FoldChange <- table$lfcSE <- NA_real_
    }
    cbind(seq_len(nrow(counts)), as.matrix(table))[rowSums(counts) > 0, , drop = FALSE]
  }
}

package <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(package, character.only = TRUE))
test_contrast <- switch(package, edgeR = fit_edger(), DESeq2 = fit_deseq2())
tables <- lapply(columns_by_hypothesis, function(i) test_contrast(contrasts[, i, drop = FALSE]))
result <- do.call(rbind, tables)
writeBin(c(nrow(result), as.double(result)), "result")
