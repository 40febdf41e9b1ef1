import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.studies import (
    REPOSITORY,
    build_once,
    run_reads2de,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Tests do not use the user's own cache, but share compiled kernels from run to run.
os.environ.setdefault("READS2DE_CACHE", str(REPOSITORY / ".pytest_cache" / "reads2de"))


@pytest.fixture(scope="session")
def public_data():
    directory = Path(os.environ.get("READS2DE_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the public test data are absent; set READS2DE_TEST_DATA to their directory")
    return directory.resolve()


@pytest.fixture(scope="session")
def arabidopsis(public_data, tmp_path_factory):
    """The public reads, run on this machine. Read-only."""
    reads = public_data / "reads" / "arabidopsis"

    def build(directory):
        sheet = ["--samples", reads / "samples.tsv", "--control", "mock"]
        reference = ["--genome", reads / "tair10.fasta", "--annotation", reads / "tair10.gtf"]
        run_reads2de("init", directory, *sheet, *reference)
        run_reads2de("run", directory)

    return build_once(tmp_path_factory, "arabidopsis", build)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark whole workflows as slow, and run them first to balance the test processes."""
    for item in items:
        if item.path.parent.name == "workflow":
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.parent.name not in ("workflow", "archives"))


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold a timestamp, and every test process must find the same test names."""
    return argname if isinstance(val, bytes) else None
