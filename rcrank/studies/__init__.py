"""Experiments that train many models and compare them."""

from importlib import import_module
from types import ModuleType

__all__ = ["feedback"]


def __getattr__(name: str) -> ModuleType:
    if name == "feedback":  # Imported on first use, since it needs LightGBM.
        return import_module("rcrank.studies.feedback")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
