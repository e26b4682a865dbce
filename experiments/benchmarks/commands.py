"""Each command from start to exit, beside a script that does the same with LightGBM."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from race import race, spell
from shapes import make, moderate, write_letor

# A small launcher reports the peak, since a child of this process would inherit this one's.
_LAUNCH = (
    "import resource, subprocess, sys\n"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_READ = (
    "import lightgbm, numpy, sklearn.datasets\n"
    "X, y, qid = sklearn.datasets.load_svmlight_file('rows.txt', query_id=True)\n"
)
_TRAIN = _READ + (
    "ranker = lightgbm.LGBMRanker(n_estimators=100, num_leaves=63, force_row_wise=True)\n"
    "ranker.fit(X, y, group=numpy.bincount(qid)).booster_.save_model('peer.txt')"
)
_PREDICT = _READ + "numpy.savetxt('peer.csv', lightgbm.Booster(model_file='peer.txt').predict(X))"
_TREES = "--exposure 134-136 --trees 100 --leaves 63 --learning-rate 0.1 --overwrite"
COMMANDS = {
    "--help": None,
    f"train rows.txt {_TREES} --depth 0 --out model.json": _TRAIN,
    "predict model.json rows.txt --out scores.csv --overwrite": _PREDICT,
    "evaluate model.json rows.txt": None,
    "export model.json --format xgboost --out exported.json --overwrite": None,
    f"sweep rows.txt {_TREES} --folds 2 --depths 0,50,100 --out {{fresh}}": None,
    f"compare rows.txt {_TREES} --out {{fresh}}": None,
    "theory verify": None,
}


def commands(cases):
    """Start-up, reading and writing included. Memory is the whole process's."""
    for shape, rows in moderate(cases, "mslr"):
        with tempfile.TemporaryDirectory() as folder:
            write_letor(make(shape, rows), Path(folder) / "rows.txt")
            for command, script in COMMANDS.items():
                contenders = {"own": partial(run_rcrank, folder, command)}
                contenders |= {"peer": partial(_python, folder, "-c", script)} if script else {}
                laps = race(contenders, 10, 3)
                own, peer = laps["own"], laps.get("peer")
                yield {
                    "command": command.split()[0],
                    "rows": f"{rows:,}",
                    "rcrank": f"{spell(own, peer)}; {own.result:.0f} MB",
                    "script": f"{spell(peer)}; {peer.result:.0f} MB" if peer else "",
                }


def run_rcrank(folder, command):
    words = command.format(fresh=tempfile.mkdtemp(dir=folder)).split()
    return _python(folder, "-m", "rcrank", *words)


def _python(folder, *arguments):
    """Returns the peak memory in MB."""
    launch = [sys.executable, "-c", _LAUNCH, sys.executable, *arguments]
    peak = int(subprocess.check_output(launch, cwd=folder))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
