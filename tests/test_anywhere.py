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
