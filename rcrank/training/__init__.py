"""Grow the trees. Code outside this package starts from a `Trainer`."""

from rcrank.training.run import Run, load_run, sole_use
from rcrank.training.settings import Settings, depth_in_trees, fingerprint
from rcrank.training.tdro import TDRO
from rcrank.training.trainer import Trainer
from rcrank.training.training_set import TrainingSet

__all__ = [
    "TDRO", "Run", "Settings", "Trainer", "TrainingSet", "depth_in_trees", "fingerprint",
    "load_run", "sole_use",
]  # fmt: skip
