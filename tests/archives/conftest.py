import logging

import pytest

from reads2de.archives import transfer
from reads2de.cli import main
from support.archives import ArchiveServer


@pytest.fixture
def archives(monkeypatch):
    server = ArchiveServer()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(transfer, "RETRY", transfer.RETRY.new(backoff_factor=0))
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("READS2DE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def geo(archives, empty_cache, tmp_path, capsys, caplog):
    """Run `reads2de geo` into tmp_path/study; return its exit status and its output."""
    caplog.set_level(logging.INFO)

    def run(series, *options):
        caplog.clear()
        status = main(["geo", series, str(tmp_path / "study"), *options])
        return status, "\n".join([*caplog.messages, *capsys.readouterr()])

    return run
