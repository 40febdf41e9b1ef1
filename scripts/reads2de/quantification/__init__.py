"""From a sequencing run to its gene counts."""
