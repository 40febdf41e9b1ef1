"""Quantifiers that run an external program."""
