"""Run each docstring's example in a folder of its own, as some write files."""

import pytest


@pytest.fixture(autouse=True)
def _scratch_folder_for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
