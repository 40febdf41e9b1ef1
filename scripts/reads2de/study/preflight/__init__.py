"""Validation of a study before its first job."""
