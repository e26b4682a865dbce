"""The cold-start benchmarks, from their publishers' files or from two Parquet tables."""

import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

NAMES = ("citeulike", "tdro-amazon", "tdro-micro-video", "amazon-toys", "movietweetings")
_ALDI = {
    "train": ["warm_emb"],
    "valid": ["warm_val", "cold_item_val"],
    "test": ["warm_test", "cold_item_test"],
}
_LISTS = {"train": "training_dict", "valid": "validation_dict", "test": "testing_dict"}


class Benchmark(NamedTuple):
    name: str
    train: pd.DataFrame
    valid: pd.DataFrame
    test: pd.DataFrame
    items: pd.DataFrame


def load(root, name):
    """`root/name` holds the files."""
    folder = Path(root, name)
    if (folder / "events.parquet").is_file():
        events, items = (pd.read_parquet(folder / f"{one}.parquet") for one in ("events", "items"))
    elif (folder / "warm_emb.csv").is_file():
        events, items = _aldi(folder)
    elif (folder / "training_dict.npy").is_file():
        events, items = _lists(folder)
    elif (folder / "ratings.dat").is_file():
        events, items = _movietweetings(folder)
    else:
        raise SystemExit(f"{folder} holds no benchmark. docs/cold-start.md says where to get them.")
    parts = (events[events["part"] == part].drop(columns="part") for part in _ALDI)
    return Benchmark(name, *parts, items)


def _aldi(folder):
    events = pd.concat(
        pd.read_csv(folder / f"{file}.csv", usecols=["user", "item"]).assign(part=part)
        for part, files in _ALDI.items()
        for file in files
    )
    titles = (folder / "citeutitles.txt").read_text(encoding="utf-8").splitlines()
    return events, pd.DataFrame({"item": range(len(titles)), "title": titles})


def _lists(folder):
    """TDRO's and SETRec's layout: each part is a dict from a user to a list of items."""
    rows = [
        (user, item, part, order)
        for part, file in _LISTS.items()
        for user, items in _unpickled(folder / f"{file}.npy").items()
        for order, item in enumerate(items)
    ]
    events = pd.DataFrame(rows, columns=["user", "item", "part", "order"])
    listed = [_unpickled(folder / f"{kind}_item.npy") for kind in ("warm", "cold")]
    items = pd.DataFrame({"item": sorted({*listed[0], *listed[1]})})
    if (folder / "items.csv").is_file():
        items = items.merge(pd.read_csv(folder / "items.csv"), how="left")
    elif (folder / "item_time_dict.npy").is_file() and "video" in folder.name:
        items["uploaded"] = items["item"].map(_unpickled(folder / "item_time_dict.npy"))
    return events, items


def _movietweetings(folder):
    """Cut 8:1:1 by time. Every rating is a positive."""
    events, items = (
        pd.read_csv(folder / file, sep="::", engine="python", names=names.split())
        for file, names in (
            ("ratings.dat", "user item rating time"),
            ("movies.dat", "item title genres"),
        )
    )
    starts = np.sort(events["time"])[[int(share * len(events)) for share in (0.8, 0.9)]]
    part = np.array(list(_ALDI))[np.searchsorted(starts, events["time"], side="right")]
    return events.drop(columns="rating").assign(part=part), items


class _DataOnly(pickle.Unpickler):
    """These .npy files are pickles. This reads containers and numbers, and runs nothing else."""

    def find_class(self, module, name):
        safe = {"numpy": ("ndarray", "dtype", "_reconstruct", "scalar"), "builtins": ("set",)}
        if name not in safe.get(module.partition(".")[0], ()):
            raise pickle.UnpicklingError(f"{module}.{name} is not data")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _unpickled(path):
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        return _DataOnly(file).load().item()
