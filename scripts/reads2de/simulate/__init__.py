"""Simulated genomes, and simulated reads of known origin."""
