import pytest

from support.inputs import SmallStudy


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return SmallStudy(tmp_path)
