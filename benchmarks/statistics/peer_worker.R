# Runs the R peers, each with its own default filter. peers.py describes the protocol.
suppressPackageStartupMessages(library(edgeR))

filter_and_normalize <- function(counts, design) {
  table <- DGEList(counts)
  calcNormFactors(table[filterByExpr(table, design), , keep.lib.sizes = FALSE])
}

# Each function returns the FDR and the last tested coefficient, with gene indices as row names.
run_edger <- function(counts, design, tested) {
  # glmQLFit reads only the trended dispersion.
  table <- estimateDisp(filter_and_normalize(counts, design), design, tagwise = FALSE)
  result <- topTags(glmQLFTest(glmQLFit(table, design), coef = tested), n = Inf)$table
  result[, c("FDR", names(result)[length(tested)])]
}

run_voom <- function(counts, design, tested) {
  fit <- eBayes(lmFit(voom(filter_and_normalize(counts, design), design), design))
  result <- topTable(fit, coef = tested, number = Inf)
  result[, c("adj.P.Val", names(result)[length(tested)])]
}

run_deseq2 <- function(counts, design, tested) {
  storage.mode(counts) <- "integer"
  colnames(design) <- paste0("x", seq_len(ncol(design)))
  table <- DESeq2::DESeqDataSetFromMatrix(counts, data.frame(design), design)
  reduced <- design[, -tested, drop = FALSE]
  fit <- if (length(tested) == 1) {
    DESeq2::DESeq(table, quiet = TRUE)
  } else {
    DESeq2::DESeq(table, test = "LRT", full = design, reduced = reduced, quiet = TRUE)
  }
  as.data.frame(DESeq2::results(fit, alpha = 0.05))[, c("padj", "log2FoldChange")]
}

exchange_path <- commandArgs(trailingOnly = TRUE)
requests <- file("stdin", "r")
while (length(request <- scan(requests, "", nlines = 1, quiet = TRUE))) {
  size <- as.integer(request[-1])
  values <- matrix(readBin(exchange_path, "double", size[2] * (size[1] + size[3])), nrow = size[2])
  counts <- t(values[, seq_len(size[1])])
  rownames(counts) <- seq_len(size[1])
  design <- values[, -seq_len(size[1])]
  result <- suppressMessages(get(request[1])(counts, design, tail(seq_len(size[3]), size[4])))
  output <- matrix(NA_real_, size[1], 2)
  output[as.integer(rownames(result)), ] <- as.matrix(result)
  writeBin(as.vector(output), exchange_path)
  cat("done\n")
  flush(stdout())
}
