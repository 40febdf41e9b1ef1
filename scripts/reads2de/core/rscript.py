"""Running an R script on numeric matrices. No text is passed, so user data cannot become code."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reads2de.core.arrays import FloatArray
from reads2de.core.subprocesses import capture_output, run_subprocess


def find_r_package_version(package: str) -> str | None:
    """Return the version of the R package, or None if it or Rscript is not installed."""
    if not shutil.which("Rscript"):
        return None
    code = "cat('', packageDescription(commandArgs(TRUE), fields = 'Version'))"
    version = capture_output("R", ["Rscript", "-e", code, package]).split()[-1]
    return None if version == "NA" else version


def run_r_script(script: Path, argument: str, matrices: Mapping[str, ArrayLike]) -> FloatArray:
    """Run `script` in a directory that has a file for each matrix; return the matrix `result`.

    A file holds native doubles: the row count, then the values in column-major order.
    """
    with tempfile.TemporaryDirectory(prefix="reads2de-") as name:
        directory = Path(name)
        for filename, matrix in matrices.items():
            values = np.asarray(matrix, float)
            np.append(len(values), values.ravel("F")).tofile(directory / filename)
        run_subprocess(argument, ["Rscript", str(script), argument], directory)
        result = np.fromfile(directory / "result")
    # R's NA is a signalling NaN, on which arithmetic raises floating-point warnings.
    result[np.isnan(result)] = np.nan
    return result[1:].reshape(int(result[0]), -1, order="F")
