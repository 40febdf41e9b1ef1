"""Read a count table from an R data file (.rda, .RData or .rds)."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd
lazy import rdata

from reads2de.core.compression import read_bytes
from reads2de.core.errors import InputError
from reads2de.core.limits import R_DATA_LIMITS

_RDA_SIGNATURES, _RDS_SIGNATURES = (b"RDX", b"RDA"), (b"X\n", b"A\n")


def is_r_data(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".rda", ".rdata", ".rds"))


def read_r_frame(path: Path) -> pd.DataFrame:
    content = read_bytes(path, path, R_DATA_LIMITS)
    hint = "In R, export the counts with write.csv."
    if not content.startswith(_RDA_SIGNATURES + _RDS_SIGNATURES):
        raise InputError(f"{path} was not written by R's save or saveRDS. {hint}")
    try:
        with warnings.catch_warnings(action="ignore"):
            extension = ".rda" if content.startswith(_RDA_SIGNATURES) else ".rds"
            data = rdata.conversion.convert(rdata.parser.parse_data(content, extension=extension))
    except Exception as error:  # rdata has no exception class for parse errors
        raise InputError(f"{path} cannot be read as R data ({error!r}). {hint}") from None
    is_workspace = extension == ".rda"
    frames = [_extract_frame(item) for item in (data.values() if is_workspace else [data])]
    frames = [frame for frame in frames if frame is not None]
    if len(frames) != 1:
        raise InputError(
            f"{path} must hold one matrix or data frame with names, SummarizedExperiment or "
            f"DGEList of counts. {hint}"
        )
    return frames[0]


def _extract_frame(item: Any) -> pd.DataFrame | None:
    if hasattr(item, "assays"):
        return _extract_assay(item)
    if isinstance(item, dict):  # a DGEList, or the result of tximport
        return _extract_frame(item.get("counts"))
    if getattr(item, "ndim", 0) == 2 and hasattr(item, "loc"):
        return item if isinstance(item, pd.DataFrame) else item.to_pandas()
    return None


def _extract_assay(experiment: Any) -> pd.DataFrame | None:
    """Return the counts of a SummarizedExperiment, with its gene names."""
    try:
        assays = experiment.assays.data.listData
        assays = assays if isinstance(assays, dict) else {"counts": assays[0]}
        matrix = assays[min([name for name in assays if "count" in name] or assays, key=len)]
        frame = _extract_frame(matrix)
        if frame is None:  # the object may store the dimension names outside the matrix
            ranges = getattr(experiment, "rowRanges", None)
            rows = getattr(ranges, "partitioning", None) or getattr(ranges, "ranges", experiment)
            frame = pd.DataFrame(matrix, rows.NAMES, experiment.colData.rownames)
        symbols = dict(experiment.elementMetadata.listData or {}).get("gene_name")
    except AttributeError, IndexError, TypeError, ValueError:
        return None
    return frame if symbols is None else frame.assign(gene_name=symbols)
