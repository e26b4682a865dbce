"""The door: check what `fit` was given, and turn it into a training set and settings."""

import math
import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from sklearn.base import clone

from rcrank.data.cold import ColdRule
from rcrank.data.features import Schema
from rcrank.data.propensity import inverse_propensity
from rcrank.data.queries import factorize, group_queries, labels, numbers, per_row, seconds
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError, check_choice, check_number
from rcrank.threads import thread_count
from rcrank.training.parameters import OWN_NAMES, check_parameters
from rcrank.training.settings import Settings
from rcrank.training.tdro import TDRO
from rcrank.training.training_set import TrainingSet

MAX_ROWS_PER_QUERY = 100_000
MAX_TREES = 1_000_000
DEFAULT_DEPTH = {"trees": 0.25, "gate": 0.5}
_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL = 63, 255, 8192


def training_set(
    data: RankingData, own: Mapping[str, Any], item_group: Any = None, schema: Schema | None = None
) -> TrainingSet:
    """Check `data`, whose fields may still be whatever the user passed, under parameters `own`."""
    schema = schema or Schema.of(data.X)
    matrix = schema.encode(data.X)
    size = len(matrix)
    if not size:
        raise InputError("There are no rows to train on. Check the file, or the filter.")
    y = labels(data.y, size)
    queries = group_queries(data.qid, size)
    if queries.sizes.max() > MAX_ROWS_PER_QUERY:
        raise InputError(
            f"Query {queries.ids[queries.sizes.argmax()]!s} has {queries.sizes.max():,} rows, over "
            f"the limit of {MAX_ROWS_PER_QUERY:,}. Check the query ids, or sample its negatives."
        )
    item, item_ids = (None, None) if data.item is None else factorize("item", data.item, size)
    groups = (None, None) if item_group is None else factorize("item_group", item_group, size)
    time = None if data.time is None else seconds(data.time, size)
    weight = row_weights(data, own, size)
    rules = cold_rules(schema, data, own)
    return TrainingSet(matrix, y, queries, schema, *rules, weight, time, item, item_ids, *groups)


def row_weights(data: RankingData, own: Mapping[str, Any], size: int) -> Floats | None:
    """Sample weights times inverse propensities; None if there are neither."""
    weights = propensity_weights(data, own, size)
    if data.weight is None:
        return weights
    given = numbers("sample_weight", data.weight, size, low=0)
    if not 1e-20 < given.max() < 1e20:
        raise InputError(f"The largest sample_weight is {given.max():g}. Scale them to about 1.")
    return given if weights is None else given * weights


def propensity_weights(data: RankingData, own: Mapping[str, Any], size: int) -> Floats | None:
    decay, clip = own["position_decay"], own["propensity_clip"]
    weights = inverse_propensity(data.position, data.propensity, decay=decay, clip=clip)
    name = "position" if data.propensity is None else "propensity"
    return None if weights is None else per_row(name, weights, size)


def cold_rules(
    schema: Schema, data: RankingData, own: Mapping[str, Any]
) -> tuple[ColdRule, ColdRule]:
    """The rule for rows with no history, and the user's rule for cold rows."""
    exposure = schema.positions(data.exposure if own["exposure"] is None else own["exposure"])
    if own["cold_value"] is None:
        values = _values_by_position(schema, data.cold_value, exposure, "cold_value")
    else:
        values = _values_by_position(schema, own["cold_value"], exposure, "cold_value")
        if strangers := [schema.names[p] for p in values if p not in exposure]:
            raise InputError(
                f"cold_value names {strangers[0]!r}, which is not an exposure feature. "
                "Add it to exposure, or take it out of cold_value."
            )

    def rule(features: tuple[int, ...], values: Mapping[int, Any]) -> ColdRule:
        return ColdRule(features, tuple(_coded(schema, f, values.get(f, 0)) for f in features))

    no_history, when = rule(exposure, values), own["cold_when"]
    if when is None:
        return no_history, no_history
    if isinstance(when, Mapping):
        values = _values_by_position(schema, when, (), "cold_when")
    return no_history, rule(schema.positions(when, "cold_when"), values)


def settings_for(data: TrainingSet, own: Mapping[str, Any], extra: Mapping[str, Any]) -> Settings:
    """Check the ranker's `own` and `extra` parameters against each other and against `data`."""
    _check_ranges(own)
    passed, objective = check_parameters(extra, len(data.schema.names), list(own))
    gains = objective.label_gain
    if gains is not None and (data.y.max() >= len(gains) or (data.y % 1).any()):
        raise InputError(
            f"label_gain covers the whole labels 0 to {len(gains) - 1}, and the data has others. "
            "Give one gain per label."
        )
    lightgbm = {"verbosity": -1, **passed, **{OWN_NAMES[name]: own[name] for name in OWN_NAMES}}
    lightgbm |= {"objective": "none", "metric": "None", "deterministic": True}
    lightgbm |= {"feature_pre_filter": False, "bagging_freq": int(own["subsample"] < 1)}
    if own["max_bin"] is None:
        lightgbm |= _default_bins(data) | passed
    lightgbm["force_row_wise"] = not lightgbm.get("force_col_wise")

    tdro = own["reweighting"]
    if tdro is not None:
        if not isinstance(tdro, TDRO):
            raise InputError(f"reweighting must be None or rcrank.TDRO(...); got {tdro!r}.")
        tdro.check(data)
    _check_needs(data, own)
    depth = _depth(data, own)
    gated = own["anchor"] == "gate" and 0 < depth < own["n_estimators"]
    pace = own["content_pace"]
    if pace is None:
        # Cold rows get stage 1 alone, so by default it goes as far as a content-only model would.
        pace = 1 / DEFAULT_DEPTH["gate"] if gated and own["curriculum_depth"] is None else 1
    return Settings(
        rounds=int(own["n_estimators"]),
        depth=depth,
        seed=int(own["random_state"] or 0),
        lightgbm=lightgbm,
        objective=objective,
        gate_share=float(own["gate_share"]) if gated else None,
        gradient_sampling=own["gradient_sampling"],
        content_pace=float(pace if depth else 1),
        exposure_dropout=float(own["exposure_dropout"]),
        recency_half_life=own["recency_half_life"],
        cold_weight=float(own["cold_weight"]),
        reweighting=tdro and clone(tdro),
        threads=thread_count(own["n_jobs"]),
    )


def _default_bins(data: TrainingSet) -> dict[str, Any]:
    """Fewer bins where features are many, so that a histogram fits the processor's cache.

    Exposure features keep all theirs: their long tails decide the top of a list.
    """
    width = len(data.schema.names)
    fewer = min(max(_BINS_IN_ALL // width, _FEWEST_BINS), _MOST_BINS)
    kept = {*data.no_history.features, *data.schema.categories}
    by_feature = [_MOST_BINS if feature in kept else fewer for feature in range(width)]
    return {"max_bin": _MOST_BINS, "max_bin_by_feature": by_feature}


def depth_in_trees(depth: Any, trees: int) -> int:
    """A depth given as a number of trees, or as a float share of them."""
    if isinstance(depth, Real) and not isinstance(depth, Integral):
        if not 0 <= float(depth) <= 1:
            raise InputError(
                f"curriculum_depth is {depth}. A float is a share of the trees, from 0 to 1; "
                "give a whole number (an int) for a count of trees."
            )
        return round(float(depth) * trees)
    check_number("curriculum_depth", depth, 0, whole=True)
    if depth > trees:
        raise InputError(
            f"The curriculum depth is {depth}, over the {trees} trees in all. "
            f"Lower it to {trees} or less, or raise n_estimators (--trees)."
        )
    return int(depth)


def _depth(data: TrainingSet, own: Mapping[str, Any]) -> int:
    asked, trees = own["curriculum_depth"], own["n_estimators"]
    depth = depth_in_trees(DEFAULT_DEPTH[own["anchor"]] if asked is None else asked, trees)
    if not data.no_history.features:
        if asked:
            warnings.warn(
                "curriculum_depth has no effect, since no exposure features are named.",
                stacklevel=2,
            )
        return int(trees)  # Every tree is a content tree.
    if depth and not data.content_columns:
        raise InputError(
            "Every feature is an exposure feature, so stage 1 has nothing to split on. "
            "Add content features, or set the curriculum depth to 0."
        )
    return depth


def _check_ranges(own: Mapping[str, Any]) -> None:
    check_choice("anchor", own["anchor"], DEFAULT_DEPTH)
    for name, low, high in (
        ("n_estimators", 1, MAX_TREES),
        ("num_leaves", 2, 131_072),
        ("min_child_samples", 0, 2**31 - 1),
        ("subsample_for_bin", 1, 2**31 - 1),
        ("eval_at", 1, math.inf),
    ):
        check_number(name, own[name], low, high, whole=True)
    for name, least in (("random_state", 0), ("early_stopping_rounds", 1), ("n_jobs", -math.inf)):
        if own[name] is not None:
            check_number(name, own[name], least, whole=True)
    if own["max_bin"] is not None:
        check_number("max_bin", own["max_bin"], 2, 65_535, whole=True)
    if own["gradient_sampling"] != "auto":
        check_number(
            "gradient_sampling, if not 'auto',", own["gradient_sampling"], 0, 1, above=True
        )
    for name in ("subsample", "colsample_bytree"):
        check_number(name, own[name], 0, 1, above=True)
    for name in ("gate_share", "exposure_dropout"):
        check_number(name, own[name], 0, 1)
    check_number("learning_rate", own["learning_rate"], 0, 100, above=True)
    check_number("cold_weight", own["cold_weight"], 0, 1e6, above=True)
    check_number("cold_boost", own["cold_boost"])
    for name, high in (("recency_half_life", math.inf), ("content_pace", 100)):
        if own[name] is not None:
            check_number(name, own[name], 0, high, above=True)


def _check_needs(data: TrainingSet, own: Mapping[str, Any]) -> None:
    """Refuse a setting that would silently do nothing on this data."""
    exposure = (data.no_history.features, "exposure features. Name them with exposure")
    cold = (data.cold.features, "a way to tell cold rows. Set exposure or cold_when")
    time = (data.time is not None, "a time for each row. Give one")
    for name, used, (present, need) in (
        ("anchor='gate'", own["anchor"] == "gate", exposure),
        ("exposure_dropout", own["exposure_dropout"], exposure),
        ("cold_boost", own["cold_boost"], cold),
        ("cold_weight", own["cold_weight"] != 1, cold),
        ("recency_half_life", own["recency_half_life"], time),
        ("item_group", data.item_group is not None, (own["reweighting"], "TDRO. Set reweighting")),
    ):
        if used and not present:
            raise InputError(f"{name} needs {need}, or leave it out.")


def _values_by_position(
    schema: Schema, given: Any, features: tuple[int, ...], role: str
) -> dict[int, Any]:
    if isinstance(given, Mapping):
        return {schema.positions([name], role)[0]: value for name, value in given.items()}
    return dict.fromkeys(features, given)


def _coded(schema: Schema, feature: int, value: Any) -> float:
    """A cold value as the matrix holds it: for a category, the code of that label."""
    name, known = schema.names[feature], schema.categories.get(feature)
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return math.nan
    if known is None:
        check_number(f"The cold value of {name!r}", +value if value in (0, 1) else value)
        return float(value)
    if value not in known:
        raise InputError(
            f"{name!r} is categorical, and its cold value {value!r} is none of its labels "
            f"({', '.join(map(repr, known[:6]))}). Set cold_value={{{name!r}: a label or NaN}}."
        )
    return float(known.index(value))
