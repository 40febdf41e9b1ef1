"""Count alignments per gene, as htseq-count does."""
