"""The results of an analysis, in memory and as a directory of tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from reads2de.analysis.summary import FORMAT_VERSION, Summary
from reads2de.core.errors import InputError
from reads2de.core.files import read_json, write_json
from reads2de.core.tsv import read_tsv, write_tsv

# Each optional field of AnalysisResults -> its file.
OPTIONAL_TABLES = {
    "contrasts": "de/contrasts.tsv",
    "clusters": "de/clusters.tsv",
    "quality": "quality.tsv",
    "housekeeping": "housekeeping.tsv",
    "enrichment": "enrichment.tsv",
    "reproduction": "reproduction.tsv",
    "gene_set_tests": "gene_set_tests.tsv",
    "sample_metrics": "sample_metrics.tsv",
    "log_expression": "log_expression.tsv",
    "tpm": "tpm.tsv",
}
FORMAT_1_OPTIONAL_TABLES = ("quality.tsv", "housekeeping.tsv", "enrichment.tsv")
RANKS_DIRECTORY = "ranks"
_INDEXED_TABLES = {"sample_metrics", "log_expression", "tpm"}
# Columns that are read as text even if every value parses as a number.
_TEXT_COLUMNS = {"gene", "symbol", "sample", "run", "condition", "versus", "on_in", "query"}
_TEXT_COLUMNS |= {"published", "published_gene", "comparison", "outcome"}
_TEXT_COLUMNS |= {"term", "name", "source", "genes", "contrast"}


@dataclass(frozen=True, kw_only=True)
class AnalysisResults:
    counts: pd.DataFrame  # index `gene`; a column per sample; all genes
    symbols: pd.Series  # on the same index; "" where there is none
    samples: pd.DataFrame  # index `sample`; text columns, `condition` among them
    size_factors: pd.Series  # index `sample`
    de: dict[str, pd.DataFrame]  # method -> its table, in the order of the settings
    switched: pd.DataFrame
    summary: Summary
    contrasts: pd.DataFrame | None = None  # a row per contrast and gene, if there are replicates
    clusters: pd.DataFrame | None = None
    quality: pd.DataFrame | None = None  # a row per sequencing run, if there were reads
    housekeeping: pd.DataFrame | None = None
    enrichment: pd.DataFrame | None = None
    reproduction: pd.DataFrame | None = None
    gene_set_tests: pd.DataFrame | None = None
    sample_metrics: pd.DataFrame | None = None  # index `sample`
    log_expression: pd.DataFrame | None = None  # shaped like `counts`
    tpm: pd.DataFrame | None = None  # shaped like `counts`, if gene lengths are known
    ranks: dict[str, pd.DataFrame] = field(default_factory=dict)  # file stem -> `gene`, `score`

    @property
    def normalized_counts(self) -> pd.DataFrame:
        return self.counts / self.size_factors

    def write(self, folder: Path | str) -> None:
        """Write every table, and summary.json last, over files of the same names."""
        tables = [self.counts, self.symbols.to_frame("symbol"), self.samples]
        tables += [self.size_factors.to_frame("size_factor"), self.normalized_counts.round(3)]
        tables += [*self.de.values(), self.switched]
        files = dict(zip(list_required_tables(self.de), tables, strict=True))
        for field_name, name in OPTIONAL_TABLES.items():
            if (table := getattr(self, field_name)) is not None:
                files[name] = table
        for stem, table in self.ranks.items():
            # GSEA reads a line that starts with # as a comment, and expects no other header.
            files[f"{RANKS_DIRECTORY}/{stem}.rnk"] = table.set_axis(["#gene", "score"], axis=1)
        for name, table in files.items():
            write_tsv(table, Path(folder, name))
        write_json(Path(folder, "summary.json"), {**self.summary, "tables": list(files)})

    @classmethod
    def read(cls, folder: Path | str) -> Self:
        """Open the results that this or an earlier release wrote."""
        directory = Path(folder)
        if not (directory / "summary.json").is_file():
            raise InputError(f"{directory} has no summary.json. Give a finished results directory.")
        summary = read_json(directory / "summary.json")
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(f"{directory} was written by a newer reads2de. Upgrade to open it.")
        # A file that the summary does not list is the user's. Format 1 has no list.
        listed = summary.pop("tables", FORMAT_1_OPTIONAL_TABLES)
        optional_tables = {
            field_name: _read_optional_table(directory / name, field_name in _INDEXED_TABLES)
            for field_name, name in OPTIONAL_TABLES.items()
            if name in listed and (directory / name).exists()
        }
        ranks = {
            path.stem: read_tsv(path, text={"#gene"}).rename(columns={"#gene": "gene"})
            for path in (directory / name for name in listed)
            if path.suffix == ".rnk" and path.exists()
        }
        size_factors = read_tsv(directory / "size_factors.tsv", text=(), index=True)
        return cls(
            counts=read_tsv(directory / "counts.tsv", text=(), index=True),
            symbols=read_genes(directory / "genes.tsv"),
            samples=read_tsv(directory / "design.tsv", text=None, index=True),
            size_factors=size_factors["size_factor"],
            de={name: read_table(directory / "de" / f"{name}.tsv") for name in summary["methods"]},
            switched=read_table(directory / "de" / "switched.tsv"),
            summary=summary,
            ranks=ranks,
            **optional_tables,
        )


def list_required_tables(methods: Iterable[str]) -> list[str]:
    names = ["counts", "genes", "design", "size_factors", "normalized_counts"]
    return [f"{name}.tsv" for name in [*names, *(f"de/{name}" for name in [*methods, "switched"])]]


def read_table(path: Path) -> pd.DataFrame:
    """Read a result table that has no index column."""
    return read_tsv(path, text=_TEXT_COLUMNS)


def _read_optional_table(path: Path, is_indexed: bool) -> pd.DataFrame:
    # The columns of an indexed table may be named after samples, so their names imply no type.
    return read_tsv(path, text=(), index=True) if is_indexed else read_table(path)


def read_genes(path: Path) -> pd.Series:
    return read_tsv(path, text=None, index=True)["symbol"]
