"""A GEO series and its samples, read from the family SOFT file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reads2de.archives.hosts import GEO
from reads2de.archives.transfer import NotFoundError, download_temporarily
from reads2de.core.compression import open_input
from reads2de.core.errors import InputError, ToolError

RNA_SEQ, MICROARRAY = "RNA-Seq", "microarray"
SINGLE_CELL, DROPLET = "single-cell RNA-Seq", "droplet single-cell RNA-Seq"

_DROPLET_KEYWORDS = re.compile(
    r"cell ?ranger|starsolo|drop-?seq|indrops?\b|10x genomics|barcodes\.tsv|matrix\.mtx|bc_matrix",
    re.IGNORECASE,
)
_WHITESPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True)
class Record:
    accession: str
    attributes: dict[str, list[str]]

    def get_values(self, key: str) -> list[str]:
        return self.attributes.get(key, [])

    def get_text(self, key: str) -> str:
        return "; ".join(self.get_values(key))

    def find_relations(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.get_text("relation"))

    @property
    def files(self) -> list[str]:
        """Supplementary files. GEO lists them by FTP, and serves the same paths by HTTPS."""
        return [
            re.sub(r"^ftp://", "https://", url)
            for key, urls in self.attributes.items()
            for url in urls
            if key.startswith("supplementary_file") and re.match(r"(ftp|https?)://.*[^/]$", url)
        ]


class Sample(Record):
    @property
    def experiments(self) -> list[str]:
        return self.find_relations(r"\b[SED]RX[0-9]+")

    @property
    def characteristics(self) -> list[tuple[str, str]]:
        pairs = [line.partition(":") for line in self.get_values("characteristics_ch1")]
        return [
            (key.strip(), value.strip())
            if colon and key.strip()
            else ("characteristic", key + value)
            for key, colon, value in pairs
        ]

    @property
    def assay(self) -> str:
        strategy = self.get_text("library_strategy")
        if not strategy:
            return (
                MICROARRAY if self.get_text("type") in ("RNA", "genomic") else self.get_text("type")
            )
        if not re.fullmatch(r"(ss|sc|sn)?RNA-Seq", strategy, re.IGNORECASE):
            return strategy
        if _DROPLET_KEYWORDS.search(" ".join([self.get_text("data_processing"), *self.files])):
            return DROPLET
        is_single_cell = "single cell" in self.get_text("library_source").lower()
        return SINGLE_CELL if is_single_cell or strategy[:2] in ("sc", "sn") else RNA_SEQ


@dataclass(frozen=True)
class Series(Record):
    samples: dict[str, Sample]

    @property
    def subseries(self) -> list[str]:
        return self.find_relations(r"SuperSeries of: (GSE[0-9]+)")

    @property
    def study(self) -> str | None:
        """The accession under which ENA lists the runs."""
        return next(
            iter(self.find_relations(r"\b[SED]RP[0-9]+") + self.find_relations(r"PRJ[A-Z]+[0-9]+")),
            None,
        )


def get_series_directory(accession: str) -> str:
    """Return GEO's directory for a thousand series: GSE47nnn for GSE47944."""
    return f"GSE{accession[3:-3]}nnn"


def fetch_series(accession: str) -> Series:
    accession = accession.strip().upper()
    if not re.fullmatch(r"GSE[0-9]{1,9}", accession):
        raise InputError(
            f"{accession!r} is not a GEO series accession, such as GSE47944. The GEO page of a "
            "sample (GSM), and the page of an SRA study or BioProject, names its series."
        )
    url = f"{GEO}/series/{get_series_directory(accession)}/{accession}"
    url += f"/soft/{accession}_family.soft.gz"
    try:
        with (
            download_temporarily(url) as path,
            open_input(path, url) as lines,
        ):
            return parse_series(accession, lines)
    except NotFoundError as error:
        raise InputError(
            f"GEO has no public series {accession}: it is unknown, private or withdrawn. Check "
            "the number. If the series is private, get its files from the submitter and use "
            "`reads2de init`."
        ) from error


def parse_series(accession: str, lines: Iterable[bytes]) -> Series:
    records = {
        (record_type, name): attributes for record_type, name, attributes in _parse_records(lines)
    }
    samples = {
        name: Sample(name, body)
        for (record_type, name), body in records.items()
        if record_type == "SAMPLE"
    }
    series = Series(accession, records.get(("SERIES", accession), {}), samples)
    if not series.attributes or not samples:
        raise ToolError(
            f"GEO's reply does not describe {accession} with samples. Try again later, or check "
            "the series' GEO page."
        )
    return series


def _parse_records(lines: Iterable[bytes]) -> Iterator[tuple[str, str, dict[str, list[str]]]]:
    """Yield each record at its first line; its attributes are filled in as parsing continues."""
    attributes: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        if line[:1] not in (b"^", b"!"):  # a row of an array's table
            continue
        key, _, value = _WHITESPACE.sub(" ", line[1:].decode(errors="replace")).partition(" = ")
        if line[:1] == b"^":
            attributes = defaultdict(list)
            yield key, value.strip(), attributes
        elif value.strip():
            attributes[key.partition("_")[2]].append(value.strip())
