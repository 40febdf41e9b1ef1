import json

import pytest

from reads2de.core.output_directory import MANIFEST_NAME, replace_outputs


def write_outputs(directory, **contents):
    with replace_outputs(directory / MANIFEST_NAME) as staging:
        for name, text in contents.items():
            (staging / name).write_text(text)


def test_replace_outputs_moves_links_and_directories_aside(tmp_path):
    output_directory, target = tmp_path / "out", tmp_path / "target"
    (output_directory / "b").mkdir(parents=True)
    (output_directory / "b" / "notes").write_text("notes")
    target.write_text("target")
    (output_directory / "a").symlink_to(target)
    write_outputs(output_directory, a="new", b="new")
    assert target.read_text() == "target"
    assert next(output_directory.glob("backup/*/b/notes")).read_text() == "notes"


def test_replace_outputs_changes_nothing_after_an_error(tmp_path):
    write_outputs(tmp_path, a="old")
    with pytest.raises(FileNotFoundError):
        write_outputs(tmp_path, a="new", **{"missing/b": "new"})
    assert (tmp_path / "a").read_text() == "old"


@pytest.mark.parametrize("name", ["../a", "{root}/a"])
def test_replace_outputs_ignores_manifest_entries_outside_directory(tmp_path, name):
    write_outputs(tmp_path, a="outside")
    checksum = json.loads((tmp_path / MANIFEST_NAME).read_text())["a"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST_NAME).write_text(
        json.dumps({name.format(root=tmp_path): checksum})
    )
    write_outputs(tmp_path / "out", b="new")
    assert (tmp_path / "a").exists()
