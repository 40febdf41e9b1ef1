"""Downloads from a loopback server that injects faults. All replies are synthetic."""

import gzip
import random

import pytest
import urllib3
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reads2de.archives import hosts, transfer
from reads2de.archives.integrity import RemoteFile
from reads2de.archives.transfer import NotFoundError, download
from reads2de.core.errors import ToolError
from support.archives import compute_md5

URL = f"{hosts.GEO}/file"
UNCOMPRESSED = random.Random(1).randbytes(300_000).hex().encode()
COMPRESSED = gzip.compress(UNCOMPRESSED, 1)
VERIFIED = RemoteFile(URL, f"md5:{compute_md5(COMPRESSED)}", len(COMPRESSED))


@pytest.fixture
def target(archives, tmp_path):
    archives.files[URL] = COMPRESSED
    return tmp_path / "file"


@pytest.mark.parametrize(
    "faults",
    [
        ["cut"] * 6,
        ["cut", "no-ranges"],
        ["cut no-length"],
        ["corrupt"],
        [500, 502, 503],
        [403, 403],
        ["headers-only"],
        ["headers-only no-length"],
    ],
    ids=str,
)
@pytest.mark.parametrize("remote", [VERIFIED, RemoteFile(URL)], ids=["checksum", "no checksum"])
def test_download_recovers_from_transient_faults(archives, target, remote, faults):
    archives.faults[URL] = list(faults)
    source = download(remote, target)
    assert target.read_bytes() == COMPRESSED
    assert (source["url"], source["bytes"]) == (URL, len(COMPRESSED))
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("corrupt", "after 2 attempts: expected checksum md5:"),
        ("headers-only", "connection broke"),
        ("headers-only no-length", "bytes, got 0"),
        ("html", "web page instead of data"),
        (503, "503.*try again later"),
        (403, "403 Forbidden on every try"),
    ],
)
def test_download_fails_on_persistent_faults(archives, target, fault, message):
    archives.faults[URL] = [fault] * 50
    with pytest.raises(ToolError, match=message):
        download(VERIFIED, target)
    assert not target.exists()


def test_download_does_not_retry_404(archives, tmp_path):
    with pytest.raises(NotFoundError, match="404"):
        download(VERIFIED, tmp_path / "file")
    assert len(archives.requests) == 1


def test_download_honours_retry_after(archives, target, monkeypatch):
    waits = []
    monkeypatch.setattr(urllib3.util.retry.time, "sleep", waits.append)
    archives.faults[URL] = [429, 429]
    download(VERIFIED, target)
    assert waits == [1, 1]
    assert target.read_bytes() == COMPRESSED


def interrupt_download(archives, remote, target):
    archives.faults[URL] = ["cut", 400]
    with pytest.raises(ToolError):
        download(remote, target)
    assert not target.exists()


def test_download_resumes_after_failure(archives, target):
    interrupt_download(archives, VERIFIED, target)
    download(VERIFIED, target)
    assert archives.requests[-1][1]["Range"] == f"bytes={len(COMPRESSED) // 2}-"
    assert target.read_bytes() == COMPRESSED


def test_download_restarts_if_remote_file_changed(archives, target):
    archives.files[URL] = UNCOMPRESSED
    interrupt_download(archives, RemoteFile(URL), target)
    archives.files[URL] = UNCOMPRESSED[::-1]
    download(RemoteFile(URL), target)
    assert target.read_bytes() == UNCOMPRESSED[::-1]


def test_download_detects_truncation_without_content_length(archives, target):
    archives.files[URL] = UNCOMPRESSED
    archives.faults[URL] = ["cut no-length", "no-length", "no-length"]
    download(RemoteFile(URL), target)
    assert target.read_bytes() == UNCOMPRESSED


def test_download_rejects_truncated_gzip(archives, target):
    archives.files[URL] = COMPRESSED[:-20]
    with pytest.raises(ToolError, match="gzip stream is corrupt"):
        download(RemoteFile(URL), target)


def test_download_prints_progress(target, monkeypatch, capsys):
    monkeypatch.setattr(transfer, "_PROGRESS_INTERVAL_SECONDS", 0)
    download(VERIFIED, target)
    assert capsys.readouterr().out.splitlines()[-1].startswith("file: 100%")


def test_download_reports_unreachable_host(archives, target):
    archives.shutdown()
    archives.server_close()
    with pytest.raises(ToolError, match="cannot be reached"):
        download(VERIFIED, target)


FAULTS = ["cut", "cut no-length", "corrupt", "no-ranges", "headers-only", "html", 503, 404, None]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(FAULTS), max_size=8), st.sampled_from([VERIFIED, RemoteFile(URL)]))
def test_download_never_writes_corrupt_file(archives, target, faults, remote):
    target.unlink(missing_ok=True)
    archives.faults[URL] = faults
    try:
        download(remote, target)
    except ToolError:
        assert not target.exists()
    else:
        assert target.read_bytes() == COMPRESSED
