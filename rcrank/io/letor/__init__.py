"""LETOR and SVMlight text: `label qid:7 1:0.5 2:13 # comment`."""

from rcrank.io.letor.reader import is_letor, read_letor

__all__ = ["is_letor", "read_letor"]
