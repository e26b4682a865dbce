"""Everything that decides a model besides the data, checked and resolved."""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import lightgbm
import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from rcrank import __version__
from rcrank.errors import InputError, TrainingWarning, check_number
from rcrank.parameters import DEFAULTS, PARAMETERS, stored
from rcrank.threads import thread_count
from rcrank.training.gradients import Objective
from rcrank.training.lightgbm_parameters import check_constraints, lightgbm_parameters
from rcrank.training.tdro import TDRO
from rcrank.training.training_set import TrainingSet

_DEFAULT_DEPTH = {"trees": 0.25, "gate": 0.5}
_HASHED_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Settings:
    """`parameters` are the ranker's, as given. `settings[name]` is the value that training uses."""

    parameters: dict[str, Any]
    resolved: dict[str, Any]
    lightgbm: dict[str, Any]
    objective: Objective

    def __getitem__(self, name: str) -> Any:
        return self.resolved[name]

    rounds = property(lambda self: self["n_estimators"])
    depth = property(lambda self: self["curriculum_depth"])
    seed = property(lambda self: self["random_state"])
    gated = property(lambda self: self["anchor"] == "gate")
    threads = property(lambda self: thread_count(self["n_jobs"]))

    def key(self, data_key: str) -> str:
        """Runs with the same key grow the same trees."""
        names = [p.name for p in PARAMETERS if p.affects in ("bins", "trees", "stage 2")]
        own = stored({name: self[name] for name in names}), sorted(self.lightgbm.items())
        return fingerprint(data_key, own, self.objective, __version__, lightgbm.__version__)

    def stage_one(self, depth: int | None = None) -> Settings:
        """Stage 1 alone. Models can share it if theirs have the same key at one depth."""
        unused = {p.name: p.default for p in PARAMETERS if p.affects == "stage 2"}
        length = dict.fromkeys(
            ("n_estimators", "curriculum_depth"), self.depth if depth is None else depth
        )
        return replace(self, resolved=self.resolved | unused | length)


def resolve(data: TrainingSet, parameters: dict[str, Any]) -> Settings:
    """Check a ranker's parameters against each other and against `data`."""
    given = parameters | {"random_state": seed_of(parameters["random_state"])}
    own = {p.name: p.checked(given[p.name]) for p in PARAMETERS}
    passed = {name: value for name, value in parameters.items() if name not in DEFAULTS}
    for_lightgbm, objective = lightgbm_parameters(data, own, passed)
    if (tdro := own["reweighting"]) is not None:
        if not isinstance(tdro, TDRO):
            raise InputError(f"reweighting must be None or rcrank.TDRO(...); got {tdro!r}.")
        tdro.check(data)
        own["reweighting"] = clone(tdro)
    _check_needs(data, own)
    depth, pace = _depth(data, own), own["content_pace"]
    check_constraints(data, for_lightgbm, depth, own["anchor"] == "gate")
    if own["anchor"] == "gate" and own["anchor_strength"]:
        raise InputError(
            "With the gate, rows that have no history skip stage 2, so anchor_strength has nothing "
            "to hold. Use one of the two."
        )
    if not 0 < depth < own["n_estimators"]:
        own |= {"anchor": "trees", "anchor_strength": 0.0}
    if own["anchor"] != "gate":
        own["gate_share"] = 0.0
    elif pace is None and own["curriculum_depth"] is None:
        # Cold rows get stage 1 alone, so by default it goes as far as a content-only model would.
        pace = 1 / _DEFAULT_DEPTH["gate"]
    own |= {"curriculum_depth": depth, "content_pace": pace if depth and pace else 1.0}
    return Settings(parameters, own, for_lightgbm, objective)


def seed_of(random_state: Any) -> Any:
    """A seed. As in scikit-learn, None draws a new one, and so does a numpy generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    return random_state


def fingerprint(*parts: Any) -> str:
    """A hash of arrays, by value and whatever their memory order, and of other things' reprs."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            digest.update(repr((part.shape, part.dtype.str)).encode())
            for block in np.array_split(part, 1 + part.size // _HASHED_AT_ONCE):
                digest.update(np.ascontiguousarray(block).data)
        else:
            digest.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return digest.hexdigest()[:24]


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
    depth = depth_in_trees(_DEFAULT_DEPTH[own["anchor"]] if asked is None else asked, trees)
    if not data.no_history.features:
        if asked:
            warnings.warn(
                "curriculum_depth has no effect, since no exposure features are named.",
                TrainingWarning,
                stacklevel=2,
            )
        return int(trees)  # Every tree is a content tree.
    if depth and not data.content_columns:
        raise InputError(
            "Every feature is an exposure feature, so stage 1 has nothing to split on. "
            "Add content features, or set the curriculum depth to 0."
        )
    return depth


def _check_needs(data: TrainingSet, own: Mapping[str, Any]) -> None:
    """Refuse a setting that would silently do nothing on this data."""
    lacking = {
        "exposure": not data.no_history.features and "exposure features. Name them with exposure",
        "cold": not data.cold.features and "a way to tell cold rows. Set exposure or cold_when",
        "time": data.time is None and "a time for each row. Give one",
    }
    for p in PARAMETERS:
        if p.needs and lacking[p.needs] and own[p.name] != p.default:
            raise InputError(f"{p.name}={own[p.name]!r} needs {lacking[p.needs]}, or leave it out.")
    if data.item_group is not None and not own["reweighting"]:
        raise InputError("item_group needs TDRO. Set reweighting, or leave it out.")
