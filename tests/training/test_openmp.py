import os
import subprocess
import sys
import threading

import pytest

from rcrank.threads import map_ranges
from rcrank.training.openmp import on_lightgbm_threads


def test_the_jobs_run_at_once_and_their_results_keep_their_order():
    all_running = threading.Barrier(3, timeout=30)

    def work(start, stop):
        all_running.wait()
        return start, stop

    assert map_ranges(work, 10, 3, on_lightgbm_threads) == [(0, 3), (3, 6), (6, 10)]


def test_every_job_is_done_where_openmp_gives_one_thread():
    def nested():
        return on_lightgbm_threads([lambda: 1, lambda: 2, lambda: 3])

    assert on_lightgbm_threads([nested, nested]) == [[1, 2, 3]] * 2


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_an_error_in_a_job_reaches_the_caller(error):
    def fail():
        raise error

    with pytest.raises(error):
        on_lightgbm_threads([lambda: 1, fail])


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere LightGBM has another OpenMP.")
@pytest.mark.parametrize(
    ("own", "spins"),
    [({}, 1000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_threads_spin_briefly_unless_the_user_says_otherwise(own, spins):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    said = subprocess.check_output(
        [sys.executable, "-c", "import rcrank, lightgbm"],
        env=others | own | {"OMP_DISPLAY_ENV": "verbose"},
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in said
