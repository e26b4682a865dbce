"""rcrank in places that are not a developer's shell."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rcrank

ROOT = Path(rcrank.__file__).parents[1]


def run(program, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            assert process.wait(240) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP and fork")
def test_a_fit_in_a_forked_pool_follows_one_in_its_parent():
    run(
        """
import multiprocessing, rcrank
data = rcrank.simulate(100)
def scores(_=None):
    return rcrank.CurriculumRanker(n_estimators=4, n_jobs=2).fit(data).predict(data).tolist()
first = scores()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(scores, range(2)).get(60) == [first, first]
assert scores() == first
""",
        OMP_NUM_THREADS="2",
    )


def test_a_pipe_that_lacks_a_letter_stops_no_command(tmp_path):
    data = rcrank.simulate(30)
    frame = data.X.rename(columns={"match": "λ"}).assign(label=data.y, qid=data.qid)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    ranker = rcrank.CurriculumRanker(n_estimators=2).fit(rcrank.read(tmp_path / "rows.csv"))
    ranker.save(tmp_path / "model.json")
    arguments = ["explain", str(tmp_path / "model.json"), str(tmp_path / "rows.csv")]
    run(f"from rcrank.cli.app import main; main({arguments})", PYTHONIOENCODING="cp1252")


def test_a_model_scores_with_no_writable_folder():
    # Permissions do not bind root, so the probe by which numba finds a folder is made to fail.
    run(f"""
import importlib, pkgutil, tempfile
def refuse(*_, **__):
    raise PermissionError("Read-only file system")
tempfile.TemporaryFile = refuse
import pandas, rcrank
for module in pkgutil.walk_packages(rcrank.__path__, "rcrank."):
    if not module.name.startswith(("rcrank.__main__", "rcrank.cluster")):
        importlib.import_module(module.name)
stored = {str(Path(__file__).parent / "model/stored/version-1")!r}
rows = pandas.read_csv(stored + ".csv", converters={{"score": float}})[:3]
assert (rcrank.load(stored + ".json").predict(rows) == rows.score).all()
""")
