"""Which LightGBM parameters pass through, and how they reach each stage."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd
from lightgbm.basic import _ConfigAliases

from rcrank.data.features import Schema
from rcrank.errors import InputError, check_number, suggest
from rcrank.parameters import DEFAULTS, PARAMETERS
from rcrank.training.gradients import Objective
from rcrank.training.training_set import TrainingSet

_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL = 63, 255, 8192
# Parameters with a value for each feature, and that of a feature which a dict leaves out.
_PER_FEATURE = {"monotone_constraints": 0, "feature_contri": 1, "max_bin_by_feature": _MOST_BINS}
# The parameters that the bins depend on.
BINNING = {
    "max_bin_by_feature", "min_data_in_bin", "use_missing", "zero_as_missing", "enable_bundle",
    "is_enable_sparse", *(p.lightgbm for p in PARAMETERS if p.affects == "bins"),
}  # fmt: skip
_RESERVED = {
    **{p.lightgbm: p.name for p in PARAMETERS if p.lightgbm},
    "num_iterations": "n_estimators",
    "num_threads": "n_jobs",
    "early_stopping_round": "early_stopping_rounds",
    **dict.fromkeys(
        ("seed", "bagging_seed", "feature_fraction_seed", "extra_seed", "data_random_seed"),
        "random_state",
    ),
}
# These may be spelled out, but only with a value that says what rcrank does anyway.
_FIXED: dict[str, tuple[tuple[Any, ...], str]] = {
    "objective": (("lambdarank",), "rcrank computes LambdaMART's gradients itself"),
    "boosting": (("gbdt",), "other boosters rescale or replace the frozen content trees"),
    "data_sample_strategy": (("bagging",), "GOSS cannot be branched or resumed exactly"),
    "bagging_freq": ((1,), "subsample under 1 always bags every round"),
    "metric": (("ndcg", "None"), "validation uses rcrank's own NDCG; set eval_at"),
    "tree_learner": (("serial",), "pass client= to fit to train on several machines"),
    "deterministic": ((True,), "the same seed always gives the same model"),
    "feature_pre_filter": ((False,), "bins come from a sample, too small to drop features by"),
    "linear_tree": ((False,), "rcrank's models and exports hold constant leaves"),
    "use_quantized_grad": ((False,), "LightGBM can abort mid-run with it"),
    "bagging_by_query": ((False,), "it makes LightGBM's training scores drift from the model's"),
    "forcedsplits_filename": ((), "forced splits could put exposure features in stage 1"),
    "forcedbins_filename": ((), "its feature numbers would be wrong in stage 1"),
    "categorical_feature": (("auto",), "give those columns the pandas category dtype instead"),
    "lambdarank_position_bias_regularization": ((0,), "pass position= to fit instead"),
}
_PASSED = {
    "max_depth", "min_sum_hessian_in_leaf", "feature_fraction_bynode", "extra_trees",
    "max_delta_step", "lambda_l1", "lambda_l2", "min_gain_to_split", "min_data_per_group",
    "max_cat_threshold", "cat_l2", "cat_smooth", "max_cat_to_onehot", "monotone_penalty",
    "monotone_constraints_method", "path_smooth", "interaction_constraints", "verbosity",
    "min_data_in_bin", "use_missing", "zero_as_missing", "force_col_wise", "force_row_wise",
    "histogram_pool_size", "enable_bundle", "is_enable_sparse", "cegb_tradeoff",
    "cegb_penalty_split", "device_type", "gpu_platform_id", "gpu_device_id", "gpu_use_dp",
    "sigmoid", "lambdarank_truncation_level", "lambdarank_norm", "label_gain", *_PER_FEATURE,
}  # fmt: skip


@cache
def _main_names() -> dict[str, str]:
    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: main for main, names in aliases.items() for alias in names}


def lightgbm_parameters(
    data: TrainingSet, own: Mapping[str, Any], extra: Mapping[str, Any]
) -> tuple[dict[str, Any], Objective]:
    """What LightGBM gets, and the objective, from the ranker's `own` parameters and the others."""
    passed = _by_main_name(extra, data.schema)
    objective = _take_objective(passed)
    gains = objective.label_gain
    if gains is not None and (data.y.max() >= len(gains) or (data.y % 1).any()):
        raise InputError(
            f"label_gain covers the whole labels 0 to {len(gains) - 1}, and the data has others. "
            "Give one gain per label."
        )
    ours = {p.lightgbm: own[p.name] for p in PARAMETERS if p.lightgbm}
    ours |= {"objective": "none", "metric": "None", "deterministic": True, "verbosity": -1}
    ours |= {"feature_pre_filter": False, "bagging_freq": int(own["subsample"] < 1)}
    ours |= _default_bins(data) if own["max_bin"] is None else {}
    return ours | passed, objective


def _default_bins(data: TrainingSet) -> dict[str, Any]:
    """Fewer bins where features are many, so that a histogram fits the processor's cache.

    Exposure features keep all theirs: their long tails decide the top of a list.
    """
    width = len(data.schema.names)
    fewer = min(max(_BINS_IN_ALL // width, _FEWEST_BINS), _MOST_BINS)
    kept = {*data.no_history.features, *data.schema.categories}
    by_feature = [_MOST_BINS if feature in kept else fewer for feature in range(width)]
    return {"max_bin": _MOST_BINS, "max_bin_by_feature": by_feature}


def _by_main_name(extra: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    passed: dict[str, Any] = {}
    for name, value in extra.items():
        main = _main_names().get(name)
        if main is None:
            raise InputError(
                f"Unknown parameter {name!r}. {suggest(name, [*DEFAULTS, *_main_names()])}"
            )
        if main in _RESERVED:
            raise InputError(f"{name} would override {_RESERVED[main]}. Set that instead.")
        if (value := _parsed(value)) is None:
            continue
        if main not in _PASSED:
            allowed, why = _FIXED.get(main, ((), "it has no effect on rcrank's boosting loop"))
            if any(isinstance(value, str | int | float) and value == fine for fine in allowed):
                continue
            raise InputError(f"{name}={value!r} is not supported: {why}. Leave it out.")
        if main in passed:
            raise InputError(f"{name} sets {main} a second time. Keep one spelling.")
        if main in _PER_FEATURE:
            value = _per_feature(name, value, _PER_FEATURE[main], schema)
        elif main == "interaction_constraints":
            value = _feature_sets(value, schema)
        passed[main] = value
    return passed


def _parsed(value: Any) -> Any:
    """What text means in LightGBM's own spelling: "false", "0.5", "1,0,-1" or "[0,1],[2]"."""
    if not isinstance(value, str):
        return value
    try:
        values = json.loads(f"[{value.lower() if value.isalpha() else value}]")
    except ValueError:
        return value
    return values[0] if len(values) == 1 else values or None


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _per_feature(name: str, value: Any, others: int, schema: Schema) -> list[Any]:
    width = len(schema.names)
    if isinstance(value, Mapping | pd.Series):
        given = {schema.positions([key], name)[0]: one for key, one in value.items()}
        value = [given.get(position, others) for position in range(width)]
    values = list(value) if _is_list(value) else [value]
    if len(values) != width:
        raise InputError(f"{name} needs a list of {width} values, one per feature, or a dict.")
    for one in values:
        bounds = (-1, 1) if others == 0 else (0, math.inf)
        check_number(f"Each entry of {name}", one, *bounds)
        if others != 1 and one % 1:
            raise InputError(f"Each entry of {name} must be a whole number; got {one!r}.")
    return [float(one) if others == 1 else int(one) for one in values]


def _feature_sets(value: Any, schema: Schema) -> list[list[int]]:
    if not _is_list(value):
        raise InputError(
            f"interaction_constraints is {value!r}. Give a list of lists of features, by name or "
            'by position, such as [["price", "brand"], ["clicks"]].'
        )
    value = list(value)
    sets = value if any(map(_is_list, value)) else [value]
    return [
        list(found) for one in sets if (found := schema.positions(one, "interaction_constraints"))
    ]


def check_constraints(
    data: TrainingSet, parameters: Mapping[str, Any], depth: int, gate: bool
) -> None:
    """Refuse constraints that the stages could not keep."""
    sets, signs = parameters.get("interaction_constraints"), parameters.get("monotone_constraints")
    if depth and sets and not any(set(one) & set(data.content_columns) for one in sets):
        raise InputError(
            "interaction_constraints names exposure features only, and trees may use no others, so "
            "stage 1 has nothing to split on. Add content features to it, or set the depth to 0."
        )
    if gate and signs and (held := [f for f in data.no_history.features if signs[f]]):
        raise InputError(
            f"The gate cannot keep the monotone constraint on {data.schema.names[held[0]]!r}: rows "
            "with no history skip stage 2, so a first click could lower a score. Use "
            "anchor_strength in place of the gate, or drop the constraint."
        )


def for_columns(parameters: Mapping[str, Any], columns: Sequence[int]) -> dict[str, Any]:
    """`parameters` for a Booster that sees only these columns."""
    own = dict(parameters)
    for name in own.keys() & _PER_FEATURE.keys():
        own[name] = [own[name][column] for column in columns]
    if groups := own.get("interaction_constraints"):
        kept = ([columns.index(c) for c in group if c in columns] for group in groups)
        own["interaction_constraints"] = [group for group in kept if group]
    return own


def _take_objective(passed: dict[str, Any]) -> Objective:
    sigmoid = passed.pop("sigmoid", Objective.sigmoid)
    truncation = passed.pop("lambdarank_truncation_level", Objective.truncation)
    check_number("sigmoid", sigmoid, 0, above=True)
    check_number("lambdarank_truncation_level", truncation, 1, whole=True)
    label_gain = passed.pop("label_gain", None)
    if label_gain is not None:
        label_gain = tuple(label_gain) if hasattr(label_gain, "__len__") else (label_gain,)
        for gain in label_gain:
            check_number("Each label_gain", gain, 0, 1e30)
    normalize = passed.pop("lambdarank_norm", Objective.normalize)
    for name, flag in (
        ("lambdarank_norm", normalize),
        ("force_col_wise", passed.get("force_col_wise", 0)),
    ):
        if flag not in (True, False):
            raise InputError(f"{name} must be True or False; got {flag!r}.")
    return Objective(float(sigmoid), int(truncation), bool(normalize), label_gain)
