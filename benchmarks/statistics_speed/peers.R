# Analyses counts.tsv with one R peer, writes the results, and prints the analysis's best time.
arguments <- commandArgs(trailingOnly = TRUE)
package <- c(edger = "edgeR", sseq = "sSeq")[[arguments[1]]]
if (!suppressMessages(require(package, character.only = TRUE))) quit(status = 3)

counts <- as.matrix(read.delim("counts.tsv", row.names = 1, quote = ""))
sheet <- read.delim("samples.tsv")

run_edger <- function() {
  design <- model.matrix(if (is.null(sheet$subject)) ~condition else ~ subject + condition, sheet)
  table <- DGEList(counts)
  table <- calcNormFactors(table[filterByExpr(table, design), , keep.lib.sizes = FALSE])
  fit <- glmQLFit(estimateDisp(table, design), design)
  topTags(glmQLFTest(fit, coef = grep("^condition", colnames(design))), n = Inf)
}

run_sseq <- function() {
  levels <- unique(sheet$condition)
  nbTestSH(counts, sheet$condition, levels[1], levels[2])
}

seconds <- Inf
for (attempt in seq_len(as.integer(arguments[2]))) {
  seconds <- min(seconds, system.time(results <- get(paste0("run_", arguments[1]))())[["elapsed"]])
}
write.table(results, "peer.tsv", sep = "\t", quote = FALSE)
cat("\n", seconds, "\n")
