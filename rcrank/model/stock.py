"""Take over the trees of a stock LightGBM model, so that training can go on from them."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rcrank.data.features import Schema
from rcrank.errors import InputError, suggest
from rcrank.model.file import check_forest, load_model
from rcrank.model.lightgbm_text import lightgbm_names
from rcrank.model.model import Model
from rcrank.model.nodes import Node, TreeSplit, to_nodes, to_tree
from rcrank.model.tree import Forest, Tree, parse_trees


class _Stock(NamedTuple):
    """`labels` has a list for each category column of the training frame, in order."""

    trees: list[Tree]
    names: Sequence[str]
    named: bool
    categorical: list[int]
    labels: list[Sequence[Any]]


def base_trees(init_model: Any, schema: Schema) -> tuple[Schema, tuple[Tree, ...]]:
    """Trees over `schema`'s features whose sum is `init_model`'s raw score.

    `init_model` is a LightGBM Booster, scikit-learn wrapper or file, or an rcrank ranker, model or
    file. Features are matched by name where both sides have names, and categories by label. The
    schema comes back with any labels that only `init_model` knows at the end, so no code changes.
    """
    stock = _read(init_model)
    forest = Forest.of(stock.trees)
    used = np.unique(forest.split_feature).tolist()
    columns = _columns(stock, used, schema)
    labels = _labels(stock, columns, schema)
    by_sets = set(forest.split_feature[forest.category_words > 0].tolist())
    categories, inputs = dict(schema.categories), {}
    for feature in used:
        position, theirs = int(columns[feature]), labels.get(feature)
        name, ours = schema.names[position], categories.get(position)
        if ours is None:
            if feature in by_sets or theirs is not None:
                raise InputError(
                    f"init_model takes {name!r} as a category, but here it holds numbers. "
                    "Give X as a DataFrame in which that column has the 'category' dtype."
                )
            continue
        if theirs is not None:
            value_of = {label: float(code) for code, label in enumerate(theirs)}
        elif any(isinstance(label, str) for label in ours):
            raise InputError(
                f"init_model takes {name!r} as a number or a code, but here it holds text. "
                "Give it the numbers that init_model was trained on."
            )
        else:
            own = np.flatnonzero(forest.split_feature == feature).tolist()
            codes = {code for split in own for code in forest.categories(split).tolist()}
            value_of = {label: float(label) for label in [*ours, *sorted(codes)]}
        if len({isinstance(label, str) for label in [*ours, *value_of]}) > 1:
            raise InputError(
                f"The labels of {name!r} are text on one side and numbers on the other: "
                f"{next(iter(value_of))!r} in init_model, {ours[0]!r} here. Convert the column."
            )
        categories[position] = tuple(dict.fromkeys([*ours, *value_of]))
        inputs[position] = np.array([value_of.get(one, math.nan) for one in categories[position]])
    trees = (replace(tree, split_feature=columns[tree.split_feature]) for tree in stock.trees)
    return replace(schema, categories=categories), tuple(_recode(tree, inputs) for tree in trees)


def _read(source: Any) -> _Stock:
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open(encoding="utf-8-sig", errors="replace") as file:
                if file.read(5) == "tree\n":
                    return _parse("tree\n" + file.read(), str(source))
            source = load_model(source)[0]
        except OSError as error:
            raise InputError(f"Cannot read init_model {source}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(
                f"init_model must be LightGBM's model text or an rcrank model. {error}"
            ) from None
    model = getattr(source, "model_", source)
    if isinstance(model, Model):
        known = dict(sorted(model.schema.categories.items()))
        names, named = model.schema.names, model.schema.named
        return _Stock(model.as_trees(), names, named, list(known), list(known.values()))
    booster = getattr(source, "booster_", source)
    if not hasattr(booster, "model_to_string"):
        raise InputError(
            "init_model must be a fitted LightGBM or rcrank model, or the file of one; got "
            f"{type(source).__name__}."
        )
    return _parse(booster.model_to_string(), "init_model")


def _parse(text: str, place: str) -> _Stock:
    body, end, tail = text.partition("\nend of trees")
    header = dict(re.findall(r"\n(\w+)=(.*)", body.partition("\nTree=")[0]))
    if header.get("num_tree_per_iteration", "1") != "1":
        raise InputError(f"{place} gives a score for each of several classes. A ranker needs one.")
    if "\nis_linear=1" in body:
        raise InputError(f"{place} has linear trees, which rcrank cannot score. Train without.")
    try:
        if not end:
            raise ValueError("it is cut short")
        names = header["feature_names"].split(" ")
        # Older versions of LightGBM give a tree of one leaf no count.
        trees = parse_trees(re.sub(r"\nleaf_count=\n", "\nleaf_count=1\n", body))
        check_forest(Forest.of(trees), len(names))
        infos = header["feature_infos"].split(" ")
        labels = json.loads(tail.partition("\npandas_categorical:")[2] or "null") or []
    except (KeyError, IndexError, ValueError) as error:
        raise InputError(f"{place} is damaged ({error}). Save it again from LightGBM.") from None
    if "\naverage_output\n" in body:  # A random forest.
        trees = [replace(tree, leaf_value=tree.leaf_value / len(trees)) for tree in trees]
    named = names != [f"Column_{i}" for i in range(len(names))]
    categorical = [i for i, info in enumerate(infos) if info != "none" and info[:1] != "["]
    return _Stock(trees, names, named, categorical, labels)


def _columns(stock: _Stock, used: list[int], schema: Schema) -> np.ndarray:
    """Where each of the stock model's features is in `schema`; -1 if nowhere."""
    if not (stock.named and schema.named):
        if len(stock.names) != len(schema.names):
            raise InputError(
                f"init_model has {len(stock.names)} features and X has {len(schema.names)}. One of "
                "them has no column names, so give the same features in the same order."
            )
        return np.arange(len(schema.names), dtype=np.int32)
    spellings = lightgbm_names(schema), [n.replace(" ", "_") for n in schema.names], schema.names
    places = {name: position for names in spellings for position, name in enumerate(names)}
    if absent := [stock.names[f] for f in used if stock.names[f] not in places]:
        raise InputError(
            f"The data lacks {len(absent)} of the features that init_model uses: "
            f"{', '.join(map(repr, absent[:8]))}. Columns are matched by name; add or rename "
            f"them. {suggest(absent[0], schema.names)}"
        )
    return np.array([places.get(name, -1) for name in stock.names], np.int32)


def _labels(stock: _Stock, columns: np.ndarray, schema: Schema) -> dict[int, Sequence[Any]]:
    """LightGBM does not say whose labels it keeps; an ordered category is a number to it."""
    here = [f for f, position in enumerate(columns.tolist()) if position in schema.categories]
    for features in here, stock.categorical:
        if len(features) == len(stock.labels) and set(stock.categorical) <= set(features):
            return dict(zip(features, stock.labels, strict=True))
    if not stock.labels:
        return {}
    raise InputError(
        f"init_model was trained on {len(stock.labels)} columns of the 'category' dtype, and "
        f"{len(here)} of its features are categories here. Give that dtype to the same columns."
    )


def _recode(tree: Tree, inputs: dict[int, np.ndarray]) -> Tree:
    """`inputs[feature][code]` is the number that the stock tree would see for that category."""

    def join(split: TreeSplit, left: Node, right: Node) -> Node:
        if split.feature not in inputs:
            return Node.fork(split, left, right)
        sides = split.goes_left(inputs[split.feature])
        if split.missing_left:  # A split on categories sends NaN right.
            sides, left, right = ~sides, right, left
        codes = tuple(np.flatnonzero(sides).tolist())
        return Node.fork(TreeSplit(split.feature, categories=codes, gain=split.gain), left, right)

    if inputs.keys().isdisjoint(tree.split_feature.tolist()):
        return tree
    return to_tree(to_nodes(tree, join))
