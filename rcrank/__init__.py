"""Train a LambdaMART ranker that treats new items well."""

from importlib import import_module
from typing import Any

from rcrank.errors import InputError

__version__ = "0.1.0"

# Imported on first use, so that `rcrank --help` does not wait for LightGBM and numba.
_HOMES = {
    "CurriculumRanker": "rcrank.ranker",
    "PRESETS": "rcrank.presets",
    "RankingData": "rcrank.data.ranking_data",
    "TDRO": "rcrank.training.tdro",
    "compare": "rcrank.studies.comparison",
    "evaluate": "rcrank.evaluation.evaluate",
    "full_ranking": "rcrank.evaluation.full_ranking",
    "load": "rcrank.ranker",
    "load_history": "rcrank.logs.storage",
    "prepare": "rcrank.logs.prepare",
    "read": "rcrank.io.read",
    "read_splits": "rcrank.io.read",
    "simulate": "rcrank.data.marketplace",
    "sweep": "rcrank.studies.depth",
}
__all__ = ["InputError", "metrics", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("rcrank.metrics")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'rcrank' has no attribute {name!r}")
