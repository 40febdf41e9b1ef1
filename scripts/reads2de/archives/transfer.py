"""Download files with retries, resumption and verification, and rename them atomically."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NotRequired, TypedDict
from urllib.parse import urlencode, urlsplit

import requests
import urllib3
from tqdm import tqdm

from reads2de import __version__
from reads2de.archives.hosts import resolve_mirror
from reads2de.archives.integrity import RemoteFile, find_corruption, is_gzip, is_web_page
from reads2de.core.errors import ToolError
from reads2de.core.files import compute_checksum, read_json, write_json

RETRY = urllib3.Retry(
    total=5,
    backoff_factor=1,
    status_forcelist=(403, 429, 500, 502, 503, 504),  # GEO sends transient 403s
    raise_on_status=False,
)
_TIMEOUT_SECONDS = (20, 120)
_MAX_STALLED_ATTEMPTS = 4
_PROGRESS_INTERVAL_SECONDS = 15


class UnavailableError(ToolError):
    """The server works but does not deliver the file, so another source is worth trying."""


class NotFoundError(UnavailableError):
    """The server answered that there is no such file."""


class Provenance(TypedDict):
    url: str
    bytes: int
    checksum: str
    mirror: NotRequired[str]
    unpacked_by: NotRequired[str]


def download(remote: RemoteFile, target: Path) -> Provenance:
    """Fetch a file to `target`. After a failure, the same call resumes the download."""
    if not (target.exists() and remote.checksum and find_corruption(target, remote) is None):
        _fetch_verified(remote, target)
    record = Provenance(
        url=remote.url,
        bytes=target.stat().st_size,
        checksum=remote.checksum
        if remote.checksum and not remote.checksum.startswith("sum:")
        else f"sha256:{compute_checksum(target)}",
    )
    if (mirror_url := resolve_mirror(remote.url)) != remote.url:
        record["mirror"] = str(urlsplit(mirror_url).hostname)
    return record


@contextmanager
def download_temporarily(url: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="reads2de-") as directory:
        _fetch_verified(RemoteFile(url), Path(directory, "reply"))
        yield Path(directory, "reply")


def fetch_text(url: str, query: Mapping[str, str] | None = None) -> str:
    with download_temporarily(f"{url}?{urlencode(query)}" if query else url) as path:
        return path.read_text(encoding="utf-8", errors="replace")


def fetch_prefix(url: str, size: int) -> bytes:
    """Return the first `size` bytes of a file, or fewer; they are not verified."""
    with _send_request(url, {"Range": f"bytes=0-{size - 1}"}) as response:
        try:
            return response.raw.read(size, decode_content=False)
        except urllib3.exceptions.HTTPError as error:
            raise ToolError(f"{url} could not be downloaded: {error}.") from error


def format_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _fetch_verified(remote: RemoteFile, target: Path) -> None:
    partial = _PartialDownload(remote, target)
    for _ in range(2):  # the transfer, or a partial file of an earlier call, may have been corrupt
        partial.fetch_remainder()
        if is_web_page(partial.path):
            partial.discard()
            raise UnavailableError(
                f"{remote.url} returned a web page instead of data. A login, proxy or robot check "
                "may block it: open the URL in a browser, or try again later."
            )
        corruption = find_corruption(partial.path, remote)
        if corruption is None:
            partial.path.replace(target)
            partial.discard()
            return
        partial.discard()
    raise UnavailableError(
        f"{remote.url} failed verification after 2 attempts: {corruption}. The partial file was "
        "deleted. Try again later; if it persists, the file on the server has changed."
    )


class _PartialDownload:
    """The bytes received so far, and the version of the server's file that they belong to."""

    def __init__(self, remote: RemoteFile, target: Path) -> None:
        self.remote = remote
        self.path = target.with_name(f"{target.name}.part")
        self.version_path = target.with_name(f"{target.name}.version")
        target.parent.mkdir(parents=True, exist_ok=True)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.version_path.unlink(missing_ok=True)

    def fetch_remainder(self) -> None:
        """Request the rest of the file until it is complete or the requests stop progressing."""
        max_size, stalled_count = self.size, 0
        unframed_size = None
        while True:
            try:
                is_framed = self._receive_response()
                if is_framed or self.size == unframed_size:
                    return
                # Truncation of an unframed response is undetectable, so two must agree in size.
                unframed_size, cause = self.size, "responses without a length differ in size"
                self.discard()
                if not unframed_size:
                    unframed_size, cause = None, "the response was empty"
            except urllib3.exceptions.HTTPError as error:
                cause = f"the connection broke ({error})"
            stalled_count = 0 if self.size > max_size else stalled_count + 1
            max_size = max(max_size, self.size)
            if stalled_count >= _MAX_STALLED_ATTEMPTS:
                raise ToolError(
                    f"{self.remote.url} could not be downloaded: {cause}. Run the command again "
                    "to resume."
                )
            time.sleep(RETRY.backoff_factor * max(stalled_count - 1, 0))

    def _build_resume_headers(self) -> dict[str, str]:
        version = read_json(self.version_path) if self.version_path.exists() else None
        if not self.size or not (version or self.remote.checksum):
            return {}  # a change of the remote file could not be detected
        return {"Range": f"bytes={self.size}-"} | ({"If-Range": version} if version else {})

    def _receive_response(self) -> bool:
        """Write one response to the partial file. Return whether truncation is detectable."""
        if self.size == self.remote.size and self.remote.checksum:
            return True
        with _send_request(self.remote.url, self._build_resume_headers()) as response:
            start = self.size if response.status_code == 206 else 0
            content_range = response.headers.get("Content-Range", "")
            if response.status_code == 416 or (
                start and not content_range.startswith(f"bytes {start}-")
            ):
                self.discard()
                raise urllib3.exceptions.ProtocolError("the server refused to resume")
            etag = response.headers.get("ETag", "W/")
            length = response.raw.length_remaining
            total = None if length is None else start + length
            chunks = response.raw.stream(1 << 16, decode_content=False)
            with self.path.open("ab" if start else "wb") as stream:
                is_weak = etag.startswith("W/")
                write_json(
                    self.version_path, response.headers.get("Last-Modified") if is_weak else etag
                )
                stream.writelines(_report_progress(chunks, self.remote.url, start, total))
            is_framed = length is not None or response.raw.chunked
        return is_framed or bool(self.remote.checksum) or is_gzip(self.path)


@contextmanager
def _send_request(url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=RETRY))
        session.headers["User-Agent"] = f"reads2de/{__version__}"
        session.headers["Accept-Encoding"] = "identity"  # ranges count the file's own bytes
        try:
            response = session.get(
                resolve_mirror(url), headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            raise ToolError(
                f"{url} cannot be reached ({error}). Check this machine's network and its "
                "HTTPS_PROXY setting, then run the command again."
            ) from error
        with response:
            message = f"{url} answered {response.status_code} {response.reason}"
            if response.status_code in (404, 410):
                raise NotFoundError(f"{message}. Check the URL.")
            if response.status_code == 403:
                raise UnavailableError(f"{message} on every try. Check that the file is public.")
            if response.status_code in RETRY.status_forcelist:
                raise ToolError(f"{message} on every try. The server is busy; try again later.")
            if not response.ok and response.status_code != 416:
                raise ToolError(f"{message}.")
            yield response


def _report_progress(
    chunks: Iterator[bytes], url: str, start: int, total: int | None
) -> Iterator[bytes]:
    """Print progress as complete lines, because concurrent downloads share the terminal."""
    name = ascii(urlsplit(url).path.rpartition("/")[2]).strip("'")
    start_time = report_time = time.monotonic()
    byte_count = start
    for chunk in chunks:
        yield chunk
        byte_count += len(chunk)
        if (now := time.monotonic()) - report_time >= _PROGRESS_INTERVAL_SECONDS:
            report_time = now
            meter = tqdm.format_meter(
                byte_count,
                total or 0,
                now - start_time,
                prefix=name,
                unit="B",
                unit_scale=True,
                initial=start,
                ascii=True,
            )
            print(meter, flush=True)
