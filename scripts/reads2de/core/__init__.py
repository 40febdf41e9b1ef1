"""Errors, files, caches, subprocesses and compilation, used by every other package."""
