"""Write a model for another engine. See docs/serving.md."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rcrank.data.features import Schema
from rcrank.errors import InputError, check_choice, check_number
from rcrank.files import PathLike, atomic_file, check_new_file
from rcrank.model.export.ltr_plugin import write_ltr_plugin
from rcrank.model.export.onnx_graph import write_onnx
from rcrank.model.export.solr import write_solr
from rcrank.model.export.written import Written
from rcrank.model.export.xgboost_json import LARGEST, write_xgboost
from rcrank.model.lightgbm_text import lightgbm_names, lightgbm_text
from rcrank.model.model import Model
from rcrank.model.scorer import Scorer
from rcrank.model.tree import Forest, Tree


@dataclass(frozen=True)
class ExportReport:
    """What `CurriculumRanker.export` wrote. Printing it gives all of this in sentences.

    Attributes
    ----------
    format : str
    trees, nodes, bytes : int
        The size of the exported model. Nodes are splits and leaves.
    renamed : dict
        The features whose names the engine would refuse, with their new names.
    notes : tuple of str
        What the serving side must do to get the model's scores.
    sample_rows, changed_rows : int or None
        The rows in the sample, and those that score differently in an engine that reads float32.
        None without a sample.
    changed_by : tuple of str
        The features that cause those changes.
    files : tuple of Path
        Every file written, the model first. Solr's export has three.

    Examples
    --------
    >>> print(ExportReport("onnx", 3, 15, 1200, {}, (), sample_rows=100, changed_rows=0))
    onnx: 3 trees, 15 nodes, 1,200 bytes.
    Features in float32 change the score of 0 of 100 sample rows.
    """

    format: str
    trees: int
    nodes: int
    bytes: int
    renamed: dict[str, str]
    notes: tuple[str, ...]
    sample_rows: int | None = None
    changed_rows: int | None = None
    changed_by: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def __str__(self) -> str:
        lines = [
            f"{self.format}: {self.trees:,} trees, {self.nodes:,} nodes, {self.bytes:,} bytes."
        ]
        lines += [f"Feature {old!r} is named {new!r} there." for old, new in self.renamed.items()]
        lines += self.notes
        if self.changed_rows is not None:
            lines.append(
                f"Features in float32 change the score of {self.changed_rows:,} of "
                f"{self.sample_rows:,} sample rows."
            )
        if self.changed_by:
            remedy = "Train on smaller numbers, such as an age in days in place of an epoch time."
            if self.format == "lightgbm":
                remedy = "Give LightGBM float64 values and nothing changes."
            causes = ", ".join(map(repr, self.changed_by))
            lines.append(f"Float32 has too few digits for {causes}. {remedy}")
        return "\n".join(lines)


def _write_lightgbm(trees: list[Tree], schema: Schema) -> Written:
    nodes = sum(2 * len(tree.leaf_value) - 1 for tree in trees)
    return Written(lightgbm_text(trees, schema).encode(), nodes, lightgbm_names(schema))


WRITERS: dict[str, Callable[..., Written]] = {
    "lightgbm": _write_lightgbm,
    "xgboost": write_xgboost,
    "elasticsearch": write_ltr_plugin,
    "opensearch": write_ltr_plugin,
    "solr": write_solr,
    "onnx": write_onnx,
}


def export(
    model: Model, format: str, path: PathLike, sample: Any = None, *, shift: float = 0.0
) -> ExportReport:
    """Write the model with its gate and boost, whole or not at all.

    `sample` is a table of features on which to count the rows that float32 changes. `shift` is
    added to every score, for engines that take no negative one.
    """
    format = format.lower() if isinstance(format, str) else format
    check_choice("format", format, WRITERS)
    check_number("shift", shift, -1e30, 1e30)
    check_new_file(path, overwrite=True)
    schema = model.schema
    matrix = None if sample is None else schema.encode(sample)
    trees = model.as_trees() + [Tree.constant(shift)] * bool(shift)
    if format != "lightgbm" and not _score_bound(trees) < LARGEST:
        raise InputError(
            f"The model's scores can pass {LARGEST:.2g}, the most that {format} holds in float32. "
            "Use a smaller cold_boost or learning rate, or export as lightgbm."
        )
    try:
        written = WRITERS[format](trees, schema, *[Path(path)] * (format == "solr"))
    except RecursionError:
        raise InputError(
            f"The trees are too deep for the {format} format. Train with a max_depth or with "
            "fewer exposure features, or export as lightgbm."
        ) from None
    files = {Path(path): written.content}
    if Path(path).is_file() or not Path(path).exists():  # Nothing goes beside /dev/stdout.
        files |= written.beside
    notes = _list_notes(trees, schema) + _cold_notes(model)
    if format != "solr":  # Its feature store turns labels into codes.
        notes += _category_notes(schema)
    report = ExportReport(
        format,
        len(trees),
        written.nodes,
        len(written.content),
        {old: new for old, new in zip(schema.names, written.names, strict=True) if old != new},
        (*notes, *written.notes),
        files=tuple(files),
    )
    if matrix is not None:
        rows, features = _float32_changes(trees, matrix, written)
        causes = tuple(schema.names[feature] for feature in features)
        report = replace(report, sample_rows=len(matrix), changed_rows=rows, changed_by=causes)
    with ExitStack() as unfinished:  # No file is replaced until all are written.
        for file, content in files.items():
            check_new_file(file, overwrite=True)
            unfinished.enter_context(atomic_file(file)).write_bytes(content)
    return report


def _list_notes(trees: list[Tree], schema: Schema) -> list[str]:
    used = (schema.names[feature] for feature in np.unique(Forest.of(trees).split_feature))
    ranks = [name for name in used if name.endswith("_rank_in_list")]
    return [
        f"The model needs {', '.join(map(repr, ranks))}: an item's rank within its list. An engine "
        "that scores one document at a time cannot compute that. Compute it for each list and "
        "send it with the other features, or train again without it."
    ] * bool(ranks)


def _cold_notes(model: Model) -> list[str]:
    rules = [model.no_history] * bool(model.gate) + [model.cold] * bool(model.cold_boost)
    conditions = (
        rule.describe(model.schema.names, model.schema.categories)
        for rule in rules
        if not rule.holds(np.full((1, len(model.schema.names)), np.nan))[0]
    )
    return [
        f"A row is treated as new only when {condition}. Send those values for new items: "
        "a missing one does not count."
        for condition in dict.fromkeys(conditions)
    ]


def _category_notes(schema: Schema) -> list[str]:
    return [
        f"As a number, {schema.names[position]!r} is its label's code ("
        + ", ".join(f"{label!r} is {code}" for code, label in enumerate(labels[:5]))
        + ", and so on down the model file's `categories`" * (len(labels) > 5)
        + "), or missing for any other label."
        for position, labels in schema.categories.items()
    ]


def _score_bound(trees: list[Tree]) -> float:
    return sum(float(np.abs(tree.leaf_value).max()) for tree in trees)


def _float32_changes(
    trees: list[Tree], matrix: np.ndarray, written: Written
) -> tuple[int, list[int]]:
    """How many rows score differently with float32 features and thresholds, and by which features.

    Both sides sum in float64, so a difference is a row that reached another leaf. Rounding does
    not count: it is all that is left where the gate's trees cancel a changed leaf.
    """
    exact = Forest.of(trees)
    engine = replace(exact, threshold=written.threshold_used(exact.threshold).astype(float))
    with np.errstate(over="ignore"):
        narrow = matrix.astype(np.float32, copy=False)
    difference = Scorer(trees).score(matrix) - Scorer(engine.trees()).score(narrow)
    changed = np.flatnonzero(np.abs(difference) > 1e-13 * _score_bound(trees))
    features = []
    for feature in np.unique(exact.split_feature).tolist():
        own = (exact.split_feature == feature) & (exact.category_words == 0)
        before = np.sort(exact.threshold[own]).searchsorted(matrix[changed, feature])
        after = np.sort(engine.threshold[own]).searchsorted(narrow[changed, feature])
        if (before != after).any():
            features.append(feature)
    return len(changed), features
