import os
from pathlib import Path
from types import SimpleNamespace

import pytest

# Test processes share the cores, and a spinning OpenMP thread would starve the others.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session")
def samples():
    """The folder of public sample data, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample data is absent")
    return folder


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("train", path).code`, `.out`, `.err`."""
    from rcrank.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run
