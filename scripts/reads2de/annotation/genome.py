"""Read a genome in FASTA format, compressed or not, optionally without its duplicated sequence."""

import codecs
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TypedDict

from reads2de.core.compression import open_input
from reads2de.core.errors import InputError
from reads2de.core.files import read_json

MASK_FILE = "mask.json"

_BLOCK_BYTES = 1 << 22
_GZIP_BASES_PER_BYTE = 3.5  # slightly above the 3.2 of yeast and 3.3 of soft-masked human
_HEADER = re.compile(rb">([^\r\n]*)")
_WHITESPACE = b" \t\r\n"


class Region(TypedDict):
    contig: str
    start: int  # one-based
    end: int  # inclusive


class Mask(TypedDict):
    """The second copies of sequence, which would make reads multi-mapped."""

    masked_regions: list[Region]
    excluded_contigs: list[str]


def estimate_genome_size(path: Path) -> int:
    """Estimate the number of bases from the file size."""
    with path.open("rb") as stream:
        is_uncompressed = stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b">")
    return int(path.stat().st_size * (1 if is_uncompressed else _GZIP_BASES_PER_BYTE))


def read_contig_lengths(path: Path, annotation_directory: Path | None = None) -> dict[str, int]:
    return _sum_lengths(path, read_genome_chunks(path, annotation_directory))


def write_uncompressed_genome(
    source: Path, target: Path, annotation_directory: Path | None = None
) -> dict[str, int]:
    """Copy `read_genome_chunks` in a form that every aligner accepts. Return the contig lengths."""

    def copy_chunks() -> Iterator[str | bytes]:
        with target.open("wb") as stream:
            for chunk in read_genome_chunks(source, annotation_directory):
                stream.write(b"%s\n" % (f">{chunk}".encode() if isinstance(chunk, str) else chunk))
                yield chunk

    return _sum_lengths(source, copy_chunks())


def read_genome_chunks(
    path: Path, annotation_directory: Path | None = None
) -> Iterator[str | bytes]:
    """Yield each contig's name as `str`, then its sequence as chunks of `bytes`.

    With `annotation_directory`, the Mask that `prepare_annotation` wrote there is applied.
    """
    mask = Mask(masked_regions=[], excluded_contigs=[])
    if annotation_directory:
        mask = read_json(annotation_directory / MASK_FILE)
    excluded_contigs = set(mask["excluded_contigs"])
    name, offset = "", 0
    for chunk in read_fasta_chunks(path):
        if isinstance(chunk, str):
            name, offset = get_contig_name(chunk), 0
            chunk = name
        else:
            for region in mask["masked_regions"]:
                start = max(region["start"] - 1 - offset, 0)
                end = min(region["end"] - offset, len(chunk))
                if region["contig"] == name and start < end:
                    chunk = chunk[:start] + b"N" * (end - start) + chunk[end:]
            offset += len(chunk)
        if name not in excluded_contigs:
            yield chunk


def read_contigs(path: Path, names: Container[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and upper-case sequence of each contig in `names`."""
    name, chunks = "", list[bytes]()
    for chunk in read_genome_chunks(path):
        if isinstance(chunk, str):
            if chunks:
                yield name, b"".join(chunks)
            name, chunks = chunk, []
        elif name in names:
            chunks.append(chunk.upper())
    if chunks:
        yield name, b"".join(chunks)


def read_fasta_chunks(path: Path) -> Iterator[str | bytes]:
    """Yield each header line as `str`, then its sequence as chunks of `bytes`."""
    with open_input(path.absolute(), path) as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
            block = block.removeprefix(codecs.BOM_UTF8)
            start = 0
            while start < len(block):
                header_start = block.find(b">", start)
                end = header_start if header_start >= 0 else len(block)
                if bases := block[start:end].translate(None, _WHITESPACE):
                    yield bases
                if not (header := _HEADER.match(block, end)):
                    break
                yield header[1].decode(errors="replace")
                start = header.end()


def get_contig_name(header: str) -> str:
    return next(iter(header.split(maxsplit=1)), "")


def _sum_lengths(path: Path, chunks: Iterator[str | bytes]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    name = None
    for chunk in chunks:
        if isinstance(chunk, str):
            if not chunk or chunk in lengths:
                cause = f"two sequences named {chunk!r}" if chunk else "a sequence with no name"
                raise InputError(f"The genome {path} has {cause}. Give each its own name.")
            name, lengths[chunk] = chunk, 0
        elif name is None:
            break
        else:
            lengths[name] += len(chunk)
    if not any(lengths.values()):
        raise InputError(
            f"The genome {path} is not a FASTA file: it should begin with a line such as "
            "'>chr1', followed by bases."
        )
    return lengths
