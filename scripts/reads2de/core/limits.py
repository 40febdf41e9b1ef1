"""Size limits of input files. They are far above real use, and the docs state them."""

from dataclasses import dataclass

from reads2de.core.errors import InputError

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """The largest accepted value of each measure; None means unlimited."""

    description: str  # completes "the limit for ..."
    size: int | None = None  # bytes after decompression
    line: int | None = None  # bytes in one line; at least 1 MB
    rows: int | None = None
    columns: int | None = None
    cells: int | None = None
    files: int | None = None

    def check(self, label: object, **measures: int) -> None:
        """Raise InputError, naming `label`, if one of `measures` exceeds its limit."""
        for measure, value in measures.items():
            limit = getattr(self, measure)
            if limit is not None and value > limit:
                in_bytes = {"size": f"{limit // MB:,} MB", "line": f"{limit // MB} MB a line"}
                raise InputError(
                    f"{label} exceeds the limit of {in_bytes.get(measure, f'{limit:,} {measure}')} "
                    f"for {self.description}. Check that it is the right file, or remove the data "
                    "that the study does not use."
                )


CONFIG_LIMITS = Limits("a config file", size=1 * MB)
SHEET_LIMITS = Limits(
    "a sample sheet", size=100 * MB, line=8 * MB, rows=100_000, columns=2_000, cells=10_000_000
)
TABLE_LIMITS = Limits(
    "a table", size=2_000 * MB, line=8 * MB, rows=2_000_000, columns=500_000, cells=500_000_000
)
ANNOTATION_TABLE_LIMITS = Limits(
    "a gene table", size=500 * MB, line=8 * MB, rows=2_000_000, columns=2_000, cells=20_000_000
)
WORKBOOK_LIMITS = Limits("a workbook", size=500 * MB, cells=20_000_000)
R_DATA_LIMITS = Limits("an R data file", size=500 * MB)
ARCHIVE_LIMITS = Limits("a directory or archive of count files", size=20_000 * MB, files=100_000)
