import os
from itertools import count

import pytest

from rcrank import InputError
from rcrank.files import atomic_file, atomic_folder, finish_writing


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


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_of_an_overwrite_gives_the_old_folder_or_the_new(tmp_path):
    old = dict.fromkeys(["a", "parts/1", "parts/2", "z"], "old")
    new = dict.fromkeys(["a", "parts/1", "z"], "new")

    def write(folder, files):
        with atomic_folder(folder, overwrite=True, replaces=["parts/*"]) as scratch:
            (scratch / "parts").mkdir()
            for name, text in files.items():
                (scratch / name).write_text(text)

    def read(folder):
        return {name: (folder / name).read_text() for name in old if (folder / name).exists()}

    def die_at(step):
        steps = count()
        for name in "rename", "replace", "unlink":

            def fatal(*arguments, real=getattr(os, name), **options):  # noqa: B008
                return os._exit(9) if next(steps) == step else real(*arguments, **options)

            setattr(os, name, fatal)

    outcomes = []
    for step in count():
        folder = tmp_path / str(step)
        write(folder, old)
        if not (child := os.fork()):
            try:
                die_at(step)
                write(folder, new)
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        assert len(set(read(folder).values())) <= 1  # Even other programs see no mixture.
        finish_writing(folder)
        outcomes.append(read(folder))
        if not killed:
            break
    assert len(outcomes) > 8 and outcomes == [old, *[new] * (len(outcomes) - 1)]
    assert sorted(p.name for p in folder.iterdir()) == ["a", "parts", "z"]
