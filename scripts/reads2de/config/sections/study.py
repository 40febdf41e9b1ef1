"""Keys that describe the study directory and its downloads."""

import re
from typing import Annotated

from pydantic import AfterValidator

from reads2de.config.fields import (
    Integer,
    LocalPath,
    Name,
    Section,
    Text,
    declare_key,
    make_mapping_parser,
)

FORMAT_VERSION = 1

_CHECKSUM_LENGTHS = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}


def _validate_checksum(text: str) -> str:
    algorithm, _, digest = text.partition(":")
    if not re.fullmatch("[0-9a-f]+", digest) or len(digest) != _CHECKSUM_LENGTHS.get(algorithm):
        raise ValueError("Write md5, sha1, sha256 or sha512, a colon and the checksum.")
    return text


class StudyConfig(Section):
    """Study"""

    format_version: Annotated[
        Integer,
        declare_key(
            "The version of this file's format. Do not change it.", flag="", ge=1, exclude=True
        ),
    ] = FORMAT_VERSION
    samples: Annotated[LocalPath, declare_key("The sample sheet.", example="samples.tsv")]


class DownloadConfig(Section):
    """Downloads"""

    checksums: Annotated[
        dict[Text, Annotated[Name, AfterValidator(_validate_checksum)]],
        make_mapping_parser("Write a line 'URL: algorithm:hex' for each download."),
        declare_key("The checksum of each download, as URL: algorithm:hex.", flag=""),
    ] = {}  # noqa: RUF012 (pydantic copies defaults)
    series: Annotated[
        Text | None,
        declare_key(
            "The GEO series that the study comes from, for the report.", example="GSE52778", flag=""
        ),
    ] = None
