"""Read GTF and GFF3 annotations."""
