"""Run the peers in one long-lived R process.

The worker reads a line `function genes samples terms tested`. The exchange file holds doubles:
`samples` values for each gene, then for each column of the model matrix, whose last `tested`
columns are the conditions. The worker overwrites it with FDRs and fold changes and prints `done`.
"""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from data_sets import DataSet

from reads2de.core.arrays import FloatArray

PEERS = {"edgeR QL": "run_edger", "limma-voom": "run_voom", "DESeq2": "run_deseq2"}


@contextlib.contextmanager
def start_peer_worker() -> Iterator[Callable[[DataSet, str], tuple[FloatArray, FloatArray]]]:
    """Yield a function that returns a peer's FDRs and log fold changes, NaN if not tested."""
    with tempfile.TemporaryDirectory() as directory:
        exchange_path = Path(directory, "exchange")
        command = ["Rscript", str(Path(__file__).with_name("peer_worker.R")), str(exchange_path)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as worker:

            def run_peer(data: DataSet, peer: str) -> tuple[FloatArray, FloatArray]:
                factors = [f for f in (data.subject, data.condition) if f is not None]
                terms = [np.ones(len(data.condition))]
                terms += [f == level for f in factors for level in range(1, f.max() + 1)]
                np.vstack([data.counts, *terms]).tofile(exchange_path)
                sizes = (*data.counts.shape, len(terms), data.condition.max())
                print(PEERS[peer], *sizes, file=worker.stdin, flush=True)
                if worker.stdout is None or "done\n" not in iter(worker.stdout.readline, ""):
                    raise SystemExit(f"{peer} failed; its message is above.")
                fdr, log_fold_changes = np.fromfile(exchange_path).reshape(2, -1)
                return fdr, log_fold_changes

            yield run_peer
