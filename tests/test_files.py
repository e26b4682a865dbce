import pytest

from rcrank import InputError
from rcrank.files import atomic_file, atomic_folder


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "scores.csv").write_text("old")
    with pytest.raises(OSError), atomic_file(tmp_path / "scores.csv") as path:
        path.write_text("ne")
        raise OSError("No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("scores.csv", "old")]


def test_a_failed_folder_never_appears(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out") as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_overwriting_is_asked_for_and_spares_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"), atomic_folder(tmp_path):
        pass
    with atomic_folder(tmp_path, overwrite=True) as folder:
        (folder / "report.html").write_text("new")
    found = {p.name: p.read_text() for p in tmp_path.iterdir()}
    assert found == {"notes.txt": "mine", "report.html": "new"}
