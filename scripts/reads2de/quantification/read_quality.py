"""Length, base quality and GC content of a run's reads."""

import numpy as np

from reads2de.quantification.batch import BASES, LENGTH, QUALITIES, ReadBatch
from reads2de.quantification.fastq_kernels import count_bytes

_SAMPLING_STEP = 32
_PHRED_OFFSET = 33


class ReadQuality:
    """Accumulates every read's length, and the bases and qualities of a systematic sample."""

    def __init__(self) -> None:
        self.fragment_count = self._read_count = self._total_length = 0
        self._bases, self._qualities = np.zeros((2, 256), np.int64)

    def add_batch(self, batch: ReadBatch) -> None:
        self.fragment_count += len(batch)
        for reads in batch.mates:
            self._read_count += len(batch)
            self._total_length += int(reads.records[:, LENGTH].sum())
            count_bytes(reads, BASES, _SAMPLING_STEP, self._bases)
            count_bytes(reads, QUALITIES, _SAMPLING_STEP, self._qualities)

    def compute_metrics(self) -> dict[str, float]:
        total, called = int(self._bases.sum()), int(self._bases[list(b"ACGT")].sum())
        scores = np.arange(256) - _PHRED_OFFSET
        return {
            "read_length": round(self._total_length / self._read_count, 1),
            "mean_quality": round(float(self._qualities @ scores / total), 1),
            "q30_share": round(float(self._qualities[scores >= 30].sum() / total), 4),
            "gc_share": round(float(self._bases[list(b"GC")].sum() / max(called, 1)), 4),
        }
