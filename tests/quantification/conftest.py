import psutil
import pytest

from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from support.alignment import Reference, simulate_genome_with_duplicate, skip_unless_installed


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    return Reference.write(simulate_genome_with_duplicate(), tmp_path_factory.mktemp("reference"))


@pytest.fixture(params=[name for name in QUANTIFIERS if load_quantifier(name).aligns_to_genome])
def aligner(request):
    skip_unless_installed(request.param)
    return request.param


@pytest.fixture(autouse=True)
def assert_no_child_processes():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before
