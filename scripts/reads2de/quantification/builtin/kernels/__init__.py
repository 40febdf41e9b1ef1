"""The numba kernels of the built-in aligner. `layout` defines their coordinates and records."""
