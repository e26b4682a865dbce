"""Real worker processes on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError

import rcrank
from rcrank import TDRO, InputError
from rcrank.errors import WorkerLostError
from rcrank.studies.store import Store
from tests.toys import small, timed, toy

DATA, TEST = timed(toy(queries=400)), toy(queries=400, seed=1)
ROLES = {"y": "label", "qid": "search", "time": "day"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def scattered(X=DATA.X):
    """Every query is spread over several partitions."""
    frame = X.assign(label=DATA.y, search=DATA.qid.astype(str), day=DATA.time)
    return dd.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=5)


def kill_a_worker(client):
    os.kill(max(client.run(os.getpid).values()), signal.SIGKILL)


def test_without_a_client_the_cluster_code_is_not_imported():
    program = """
import sys, rcrank
from tests.toys import small, toy
rcrank.sweep(small(), toy(), depths=[5], progress=False)
assert not any(name.startswith("rcrank.cluster") for name in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_one_model_over_two_workers_matches_a_local_fit(client):
    def with_kind(data):
        return data.X.assign(kind=np.where(data.X["a"] > 0, "up", "down"))

    settings = {"anchor": "gate", "reweighting": TDRO(group_by="kind"), "subsample": 0.9}
    test = (with_kind(TEST), TEST.y, TEST.qid)
    local = small(**settings).fit(with_kind(DATA), DATA.y, qid=DATA.qid, time=DATA.time)
    spread = small(**settings).fit(
        scattered(with_kind(DATA)), **ROLES, eval_set=test, client=client
    )
    score = spread.score(*test[:2], qid=TEST.qid)
    assert score == pytest.approx(local.score(*test[:2], qid=TEST.qid), abs=0.006)
    assert score == pytest.approx(spread.evals_result_["valid_0"]["ndcg@10"][-1])
    pd.testing.assert_frame_equal(spread.groups_, local.groups_)
    traces = [ranker.group_trace_[["weight", "loss"]] for ranker in (spread, local)]
    # Later on the trees differ, and the shift scores with them.
    pd.testing.assert_frame_equal(*(trace[:2] for trace in traces), atol=0.03)
    pd.testing.assert_series_equal(*(trace["loss"] for trace in traces), atol=0.05)
    assert spread.model_.gate.offset == pytest.approx(local.model_.gate.offset, abs=0.2)


def test_an_anchor_content_rows_positions_and_an_old_model_reach_the_workers(client):
    warm = toy(queries=400, cold_share=0).X
    place, among = np.arange(len(DATA)) % 15 + 1, DATA.X["c"] > -1
    ranker = small(anchor_strength=1, position_decay=0.5)
    old = small(n_estimators=2).fit(DATA)
    frame = scattered(warm.assign(place=place, among=among))
    with pytest.warns(rcrank.DataWarning, match="No row is cold"):
        ranker.fit(
            frame, **ROLES, position="place", content_rows="among", init_model=old, client=client
        )
    spread = ranker.predict(TEST)
    assert len(ranker.model_.base) == 2 and ranker.position_bias_.decay == 0.5
    with pytest.warns(rcrank.DataWarning, match="No row is cold"):
        ranker.fit(replace(DATA, X=warm), position=place, content_rows=among, init_model=old)
    assert np.corrcoef(spread, ranker.predict(TEST))[0, 1] > 0.98


def test_bad_input_on_a_worker_is_refused(client):
    frame = scattered()
    with pytest.raises(InputError, match="Did you mean 'search'"):
        small().fit(frame, "label", qid="serch", client=client)
    label = frame["label"].where(frame["a"] != DATA.X["a"].max(), -1)
    with pytest.raises(InputError, match="label is -1"):
        small().fit(frame.drop(columns="label"), label, qid="search", client=client)


def test_a_lost_worker_is_an_error_and_leaves_a_checkpoint(client, tmp_path):
    def sabotage():
        deadline = time.monotonic() + 120
        while not any(tmp_path.glob("run-*.json")) and time.monotonic() < deadline:
            time.sleep(0.01)
        kill_a_worker(client)

    ranker = small(n_estimators=100, curriculum_depth=5, learning_rate=0.02, anchor="gate")
    killer = threading.Thread(target=sabotage)
    killer.start()
    with pytest.raises(WorkerLostError, match="goes on from the last saved round"):
        ranker.fit(scattered(), **ROLES, client=client, checkpoint=tmp_path)
    killer.join()
    (path,) = tmp_path.glob("run-*.json")
    saved = rcrank.load(path)
    assert 5 <= saved.n_estimators_ < 100
    client.wait_for_workers(2)
    ranker.fit(scattered(), **ROLES, client=client, checkpoint=tmp_path)
    assert ranker.n_estimators_ == 100 and list(tmp_path.glob("run-*.json")) == [path]
    assert ranker.score(TEST) > saved.score(TEST)


def test_a_study_sends_its_data_again_if_the_connection_breaks(client, monkeypatch):
    scatter, breaks = client.scatter, [CommClosedError("Stream is closed")]

    def break_once(*arguments, **options):
        if breaks:
            raise breaks.pop()
        return scatter(*arguments, **options)

    monkeypatch.setattr(client, "scatter", break_once)
    study = partial(rcrank.sweep, small(), DATA, depths=[5], seeds=1, progress=False)
    pd.testing.assert_frame_equal(study(client=client).summary, study().summary, check_exact=True)
    assert not breaks


def test_studies_give_local_numbers_even_if_a_worker_is_killed(client, monkeypatch):
    ranker = small(subsample=0.8)
    options = {"depths": [5, 10, 20], "folds": 2, "seeds": 2, "progress": False}
    local = rcrank.sweep(ranker, DATA, **options)
    chosen = rcrank.compare(ranker, DATA, methods=["gate", "tdro"], progress=False)
    spread = rcrank.compare(ranker, DATA, methods=["gate", "tdro"], progress=False, client=client)
    pd.testing.assert_frame_equal(spread.methods, chosen.methods, check_exact=True)

    keep, killed = Store.keep_measures, []

    def keep_then_kill(*arguments):
        keep(*arguments)
        if not killed:
            killed.append(kill_a_worker(client))

    monkeypatch.setattr(Store, "keep_measures", keep_then_kill)
    spread = rcrank.sweep(ranker, DATA, client=client, **options)
    pd.testing.assert_frame_equal(spread.summary, local.summary, check_exact=True)
