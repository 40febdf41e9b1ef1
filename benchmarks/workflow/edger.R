# An edgeR quasi-likelihood analysis of htseq-count's files in the working directory.
suppressMessages(library(edgeR))
sheet <- read.delim(commandArgs(trailingOnly = TRUE)[1])
counts <- sapply(paste0(sheet$sample, ".counts"), function(path) {
  rows <- read.delim(path, header = FALSE, quote = "")
  setNames(rows[[2]], rows[[1]])[!startsWith(rows[[1]], "__")]
})
design <- model.matrix(~condition, sheet)
genes <- DGEList(counts)
genes <- calcNormFactors(genes[filterByExpr(genes, design), ])
fit <- glmQLFit(estimateDisp(genes, design), design)
write.csv(topTags(glmQLFTest(fit), n = Inf), "edger.csv")
