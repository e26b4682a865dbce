"""One whole fit for each method, pinned to stored scores.

After a change that is meant to alter the trees: python -m tests.training.test_golden --overwrite
"""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rcrank import TDRO
from tests.toys import small, timed, toy

STORED = Path(__file__).with_name("golden.json")
METHODS = {
    "plain": {"curriculum_depth": 0},
    "content-only": {"curriculum_depth": 1.0},
    "curriculum": {},
    "gate": {"anchor": "gate", "gate_share": 0.5},
    "anchor": {"anchor_strength": 0.3},
    "dropout": {"curriculum_depth": 0, "exposure_dropout": 0.3},
    "cold weight and boost": {"curriculum_depth": 0, "cold_weight": 3, "cold_boost": 0.2},
    "recency": {"recency_half_life": 0.25},
    "s-dro": {"reweighting": TDRO(shift_strength=0)},
    "tdro": {"reweighting": TDRO()},
    "literal tdro": {"reweighting": TDRO(5, 5, 0.3, 0.2, literal=True)},
    "sampled": {"gradient_sampling": 0.3, "subsample": 0.8, "colsample_bytree": 0.7},
}


def fitted_scores(method):
    data = timed(toy(queries=60, size=45))
    data = replace(data, X=data.X.round(3))
    scores = small(n_estimators=40, **METHODS[method]).fit(data).predict(data)
    return [*scores[:5].tolist(), float(np.abs(scores).sum())]


@pytest.mark.parametrize("method", METHODS)
def test_the_fit_is_the_stored_one(method):
    assert fitted_scores(method) == json.loads(STORED.read_text())[method]


def test_an_old_processor_grows_the_same_trees(tmp_path):
    vector_units = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    old = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(vector_units),
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
    }
    command = [sys.executable, "-m", "tests.training.test_golden"]
    printed = subprocess.check_output(command, env=os.environ | old, cwd=STORED.parents[2])
    assert json.loads(printed) == json.loads(STORED.read_text())


if __name__ == "__main__":
    lines = (f"{json.dumps(method)}: {fitted_scores(method)}" for method in METHODS)
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    STORED.write_text(text) if sys.argv[1:] == ["--overwrite"] else print(text)
