"""Decision trees as arrays, and how to read them from LightGBM's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

# LightGBM reads every value from -ZERO to ZERO as 0.
ZERO = float(np.float32(1e-35))
BELOW_ZERO = float(np.nextafter(-ZERO, -1))
MOST_LEAVES = 131_072  # LightGBM's own limit.

SPLIT_ARRAYS = {
    "split_leaf": "<i4",
    "split_feature": "<i4",
    "split_gain": "<f8",
    "threshold": "<f8",
    "missing_left": "?",
    "zero_missing": "?",
    "category_words": "<i4",
}
LEAF_ARRAYS = {"leaf_value": "<f8", "leaf_count": "<i8"}
ARRAYS = {**SPLIT_ARRAYS, **LEAF_ARRAYS, "category_bits": "<u4"}


@dataclass(frozen=True, eq=False, repr=False)
class _Arrays:
    split_leaf: np.ndarray
    split_feature: np.ndarray
    split_gain: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    zero_missing: np.ndarray
    category_words: np.ndarray
    leaf_value: np.ndarray
    leaf_count: np.ndarray
    category_bits: np.ndarray

    @cached_property
    def word_starts(self) -> np.ndarray:
        return starts(self.category_words)

    def bitset(self, split: int) -> np.ndarray:
        """The words whose bits mark the categories that go left; none for a numeric split."""
        return self.category_bits[self.word_starts[split] : self.word_starts[split + 1]]

    def categories(self, split: int) -> np.ndarray:
        """The category codes that go left."""
        return np.flatnonzero(np.unpackbits(self.bitset(split).view(np.uint8), bitorder="little"))


@dataclass(frozen=True, eq=False, repr=False)
class Tree(_Arrays):
    """A tree, told in the order in which it grew.

    Every row starts in leaf 0. Split i divides leaf `split_leaf[i]`: rows that go left stay in it,
    and rows that go right move to the new leaf i + 1.

    A numeric split sends `value <= threshold` left. NaN goes left if `missing_left`, and 0 follows
    NaN if `zero_missing`. No threshold parts the values that LightGBM reads as 0.

    A categorical split owns the next `category_words[i]` > 0 words of `category_bits`. It sends a
    code left if that bit is set, and all else right, NaN included.

    `leaf_count` is the number of training rows in each leaf.
    """

    @classmethod
    def constant(cls, value: float) -> Tree:
        return cls.of(leaf_value=[value], leaf_count=[1])

    @classmethod
    def of(cls, **arrays: Sequence | np.ndarray) -> Tree:
        """A tree from lists; those left out are empty."""
        return cls(**{name: np.array(arrays.get(name, ()), kind) for name, kind in ARRAYS.items()})

    def __repr__(self) -> str:
        return f"Tree({len(self.leaf_value)} leaves)"


@dataclass(frozen=True, eq=False, repr=False)
class Forest(_Arrays):
    """The arrays of many trees, end to end. `leaves` counts each tree's leaves."""

    leaves: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Forest:
        joined = {
            name: np.concatenate(
                [np.empty(0, kind), *(getattr(t, name) for t in trees)], dtype=kind
            )
            for name, kind in ARRAYS.items()
        }
        return cls(**joined, leaves=np.array([len(t.leaf_value) for t in trees], np.int64))

    def trees(self) -> list[Tree]:
        edges = dict.fromkeys(SPLIT_ARRAYS, self.split_starts)
        edges |= dict.fromkeys(LEAF_ARRAYS, self.leaf_starts)
        edges["category_bits"] = self.word_starts[self.split_starts]
        pieces = [_cut(getattr(self, name), edges[name].tolist()) for name in ARRAYS]
        return [Tree(*arrays) for arrays in zip(*pieces, strict=True)]

    @cached_property
    def leaf_starts(self) -> np.ndarray:
        return starts(self.leaves)

    @cached_property
    def split_starts(self) -> np.ndarray:
        return starts(self.leaves - 1)

    @cached_property
    def split_tree(self) -> np.ndarray:
        """The tree of each split."""
        return np.repeat(np.arange(len(self.leaves)), self.leaves - 1)

    @cached_property
    def new_leaf(self) -> np.ndarray:
        """The leaf that each split adds, counted within its tree."""
        return np.arange(len(self.split_leaf)) - self.split_starts[self.split_tree] + 1

    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each tree's root, and each split's left and right child.

        A split is given by its place in the forest, and a leaf by the complement (~) of its place.
        """
        first_leaf = self.leaf_starts[self.split_tree]
        divided = first_leaf + self.split_leaf
        # The splits of one leaf, in order, are a run of left children that ends in the leaf.
        order = np.argsort(divided, kind="stable")
        follows = np.diff(divided[order], prepend=-1) == 0
        left = ~divided
        left[order[:-1][follows[1:]]] = order[follows]
        top = ~np.arange(len(self.leaf_value))
        top[divided[order[~follows]]] = order[~follows]
        return top[self.leaf_starts[:-1]], left, top[first_leaf + self.new_leaf]


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each run begins, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def clear_of_zero(threshold: np.ndarray) -> np.ndarray:
    """Thresholds under which a plain comparison routes tiny values as LightGBM does."""
    return np.where(np.abs(threshold) > ZERO, threshold, np.where(threshold < 0, BELOW_ZERO, ZERO))


def float32_floor(values: np.ndarray) -> np.ndarray:
    """The largest float32 at or below each value: as a threshold, it parts float32s the same."""
    with np.errstate(over="ignore"):
        near = values.astype(np.float32)
        return np.where(near > values, np.nextafter(near, np.float32(-np.inf)), near)


def float32_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """For an engine that rounds features to float32: the largest one that should go left.

    That is the float32 nearest the threshold, since values often lie on thresholds: 0.13 does on
    the one between 0.12 and 0.14. It is the one below if what it stands for goes right.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        near = thresholds.astype(np.float32)
        # LightGBM's threshold is one step above the mean of two values. If the mean has few
        # digits, the feature was float32 in training, and `near` stands for itself alone.
        was_float32 = np.nextafter(thresholds, -np.inf).view(np.int64) % 2**20 == 0
        goes_right = (near > thresholds) & (was_float32 | np.isinf(near))
        for value in near.astype(float), near.astype(str).astype(float):
            goes_right |= (thresholds < value) & (value - thresholds < 1e-15 * np.abs(value))
        return np.where(goes_right, np.nextafter(near, np.float32(-np.inf)), near)


def parse_trees(text: str, columns: Sequence[int] | np.ndarray | None = None) -> list[Tree]:
    """The trees in LightGBM's model text. `columns[i]` is the position to give its feature i."""

    def numbers(key: str, kind: str = "<i8") -> np.ndarray:
        lines = re.findall(f"\n{key}=(.+)", text)
        return np.fromstring(" ".join(lines), kind, sep=" ")

    leaves = numbers("num_leaves")
    # The leaf that a split divides is the one reached from it by going left all the way.
    leftmost = numbers("left_child")
    first_split = np.repeat(starts(leaves - 1)[:-1], leaves - 1)
    for _ in range(MOST_LEAVES.bit_length()):  # Each step doubles the distance gone.
        if not len(inner := np.flatnonzero(leftmost >= 0)):
            break
        leftmost[inner] = leftmost[first_split[inner] + leftmost[inner]]

    decision, threshold = numbers("decision_type"), numbers("threshold", "<f8")
    categorical, default_left, missing_type = decision & 1 > 0, decision & 2 > 0, decision >> 2
    # With no missing type, LightGBM reads NaN as 0.
    missing_left = np.where(missing_type == 0, threshold >= 0, default_left) & ~categorical
    steps = np.diff(numbers("cat_boundaries"))
    words = np.zeros(len(decision), np.int32)
    words[categorical] = steps[steps > 0]  # Each tree's boundaries start again from 0.
    feature = numbers("split_feature", "<i4")
    return Forest(
        split_leaf=(~leftmost).astype(np.int32),
        split_feature=feature if columns is None else np.asarray(columns, np.int32)[feature],
        split_gain=numbers("split_gain", "<f8"),
        threshold=clear_of_zero(threshold),
        missing_left=missing_left,
        zero_missing=(missing_type == 1) & ~categorical,
        category_words=words,
        leaf_value=numbers("leaf_value", "<f8"),
        leaf_count=numbers("leaf_count"),
        category_bits=numbers("cat_threshold", "<u4"),
        leaves=leaves,
    ).trees()


def _cut(array: np.ndarray, edges: list[int]) -> list[np.ndarray]:
    return [array[start:stop] for start, stop in pairwise(edges)]
