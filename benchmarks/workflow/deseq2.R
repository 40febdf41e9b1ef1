# A DESeq2 analysis of STAR's reverse-stranded gene counts in the working directory.
suppressMessages(library(DESeq2))
sheet <- read.delim(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
counts <- sapply(paste0(sheet$sample, ".ReadsPerGene.out.tab"), function(path) {
  rows <- read.delim(path, header = FALSE, skip = 4, quote = "")
  setNames(rows[[4]], rows[[1]])
})
fit <- DESeq(DESeqDataSetFromMatrix(unname(counts), sheet, ~condition), quiet = TRUE)
write.csv(results(fit), "deseq2.csv")
