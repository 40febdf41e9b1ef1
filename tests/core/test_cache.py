import os

import pytest

from reads2de.core import cache


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("READS2DE_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["part", ".checksums.json"])
@pytest.mark.parametrize("content", [None, b"", b"DATA"])
def test_get_cached_directory_rebuilds_corrupt_entry(name, content):
    builds = []

    def build(directory):
        builds.append((directory / "part").write_bytes(b"data"))

    path = cache.get_cached_directory("entry", build) / name
    cache.get_cached_directory("entry", build)
    assert len(builds) == 1
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    assert (cache.get_cached_directory("entry", build) / "part").read_bytes() == b"data"
    assert len(builds) == 2


def test_get_file_checksum_detects_replacement_with_same_size_and_mtime(tmp_path):
    path, checksums = tmp_path / "reads", set()
    for byte in (b"A", b"C"):
        path.write_bytes(byte * 2**23)
        os.utime(path, (1e9, 1e9))
        checksums.add(cache.get_file_checksum(path))
    assert len(checksums) == 2
