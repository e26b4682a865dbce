"""One record for each parameter of the ranker and of TDRO.

Checks, command-line options, the plain baseline, cache keys and the reference tables all derive
from these records. This module imports nothing heavy, since `rcrank --help` reads it.
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rcrank.errors import InputError, check_choice, check_number

MAX_GROUPS = 1000
_INT32 = 2**31 - 1


@dataclass(frozen=True)
class Parameter:
    """A parameter's name, default, meaning and limits.

    Attributes
    ----------
    kind : int, float or bool, checked against `low` and `high`. None is checked where it is used.
    above : whether `low` itself is refused.
    words : text that is allowed, besides numbers of that kind.
    shown : the default in words, where its value does not speak for itself.
    option : its flag, if it is not the name with dashes; "" for none.
    panel : the options that it is listed with. In the plain model, those of "Method" are off.
    plain : the value that turns it off, if that is not the default.
    affects : the earliest work that must be done again when it changes. "scores" needs no training.
    needs : what the data must have for any value but the default to mean something.
    lightgbm : LightGBM's name for it, if LightGBM receives it.
    more : what the docs add to `help`.
    """

    name: str
    default: Any
    help: str
    kind: type | None = None
    low: float = -math.inf
    high: float = math.inf
    above: bool = False
    words: tuple[str, ...] = ()
    shown: str = ""
    option: str | None = None
    panel: Literal["New items", "Trees", "Method", "TDRO"] = "Trees"
    plain: Any = None
    affects: Literal["rows", "bins", "trees", "stage 2", "scores", "nothing"] = "trees"
    needs: Literal["exposure", "cold", "time", None] = None
    lightgbm: str = ""
    more: str = ""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}" if self.option is None else self.option

    @property
    def default_text(self) -> str:
        return self.shown or format(self.default, "g" if type(self.default) is float else "")

    def checked(self, value: Any) -> Any:
        """`value` as this parameter's kind, or an InputError."""
        if value is None and self.default is None:
            return None
        if self.words and (self.kind is None or isinstance(value, str)):
            check_choice(self.name + ", if not a number," * bool(self.kind), value, self.words)
            return value
        if self.kind is bool and value not in (True, False):
            raise InputError(f"{self.name} must be True or False; got {value!r}.")
        if self.kind in (int, float):
            whole = self.kind is int
            check_number(self.name, value, self.low, self.high, whole=whole, above=self.above)
        return value if self.kind is None else self.kind(value)


# fmt: off
PARAMETERS = (
    Parameter("exposure", None, "The features that come from an item's history.",
              shown="those that the data records", panel="New items", affects="rows",
              more="In Python, give names or 0-based positions. On the command line, give names "
              "or LETOR ids such as 134-136."),
    Parameter("cold_value", None, "What the exposure features hold when there is no history.",
              shown="0 or missing", panel="New items", affects="rows",
              more="Give a number, NaN, or a dict by feature (NAME=VALUE on the command line)."),
    Parameter("cold_when", None, "What makes a row cold, for boosts and reports.",
              shown="no history", panel="New items", affects="rows",
              more="Give a rule such as `clicks < 5`, the features that must be at their cold "
              "value, or a dict of values."),

    Parameter("curriculum_depth", None, "Content-only trees: a count, or a share of all trees.",
              shown="0.25, or 0.5 with the gate", option="--depth", panel="Method", plain=0,
              more="An int is a count and a float is a share. 0 is plain LambdaMART."),
    Parameter("anchor", "trees", "With `gate`, rows that have no history skip stage 2.",
              words=("trees", "gate"), panel="Method", affects="stage 2", needs="exposure"),
    Parameter("anchor_strength", 0.0, "How firmly rows with no history keep stage 1's order.",
              float, 0, 1000, panel="Method", affects="stage 2", needs="exposure",
              more="0 leaves stage 2 free, and 0.3 holds nearly all of that order."),
    Parameter("gate_share", 0.0, "The share of stage 1 that rows carry through the gate.",
              float, 0, 1, panel="Method", affects="stage 2"),
    Parameter("content_pace", None, "A factor on the learning rate of stage 1.",
              float, 0, 100, above=True, shown="1, or 2 for the default gate", panel="Method"),
    Parameter("cold_boost", 0.0, "A constant that is added to the scores of cold rows.",
              float, panel="Method", affects="scores", needs="cold"),
    Parameter("cold_weight", 1.0, "A factor on the pairs that cold rows should win.",
              float, 0, 1e6, above=True, panel="Method", needs="cold"),
    Parameter("exposure_dropout", 0.0, "The share of training rows whose history is erased.",
              float, 0, 1, panel="Method", affects="stage 2", needs="exposure"),
    Parameter("recency_half_life", None, "The share of the time span that halves a row's weight.",
              float, 0, above=True, panel="Method", needs="time"),
    Parameter("reweighting", None, "Reweight item groups.", option="--tdro", panel="Method",
              more="Give a `TDRO`."),

    Parameter("n_estimators", 300, "The trees of both stages together.",
              int, 1, 1_000_000, option="--trees"),
    Parameter("num_leaves", 31, "The most leaves in a tree.",
              int, 2, 131_072, option="--leaves", lightgbm="num_leaves"),
    Parameter("learning_rate", 0.05, "A factor on each tree's values.",
              float, 0, 100, above=True, lightgbm="learning_rate"),
    Parameter("subsample", 1.0, "The share of rows that each tree sees, drawn evenly.",
              float, 0, 1, above=True, lightgbm="bagging_fraction"),
    Parameter("colsample_bytree", None, "The share of features that each tree sees.",
              float, 0, 1, above=True, shown="1, or less on large and wide data",
              option="--colsample", lightgbm="feature_fraction"),
    Parameter("min_child_samples", 20, "The fewest rows in a leaf.",
              int, 0, _INT32, lightgbm="min_data_in_leaf"),
    Parameter("max_bin", None, "The most bins for a feature.",
              int, 2, 65_535, shown="63 to 255", affects="bins", lightgbm="max_bin"),
    Parameter("subsample_for_bin", 50_000, "The rows that the bins are found from.",
              int, 1, _INT32, option="", affects="bins", lightgbm="bin_construct_sample_cnt"),
    Parameter("gradient_sampling", "auto", "The share of rows to grow trees on, drawn by gradient.",
              float, 0, 1, above=True, words=("auto",),
              more="1 is all of them, as in LightGBM; `auto` samples only large data."),
    Parameter("position_decay", None, "A row is looked at with the chance position^-decay.",
              float, 0, shown="estimated from the log", affects="rows"),
    Parameter("propensity_clip", 0.01, "The least propensity that is believed.",
              float, 0, 1, above=True, affects="rows"),
    Parameter("early_stopping_rounds", None, "Stop after this many rounds without a gain.",
              int, 1, option="--early-stopping", affects="scores",
              more="It ends the last stage by NDCG on the first validation set, and keeps the "
              "best round."),
    Parameter("eval_at", 10, "The cutoff of NDCG, for validation and `score`.",
              int, 1, option="", affects="scores"),
    Parameter("random_state", 0, "The seed.", int, 0, option="--seed",
              more="None draws a new one for each fit."),
    Parameter("n_jobs", None, "Threads. The model does not depend on them.",
              int, shown="every core", option="--jobs", affects="nothing"),
    Parameter("progress", False, "Show a progress bar.", bool, option="", affects="nothing"),
)

TDRO_PARAMETERS = (
    Parameter("n_groups", 5, "K, the number of k-means groups.",
              int, 1, MAX_GROUPS, option="--groups", panel="TDRO"),
    Parameter("n_periods", 10, "E, the number of time periods.",
              int, 1, 100, option="--periods", panel="TDRO"),
    Parameter("shift_strength", 0.9, "Lambda, the share of the shifting factor. 0 is S-DRO.",
              float, 0, 1, panel="TDRO"),
    Parameter("steepness", 1.0, "p, how much late periods set the direction of drift.",
              float, 0, panel="TDRO"),
    Parameter("step_size", 0.3, "Eta, how fast the weights move.", float, 0, 100, panel="TDRO"),
    Parameter("smoothing", 0.5, "Mu, the share of the newest loss in a group's streaming loss.",
              float, 0, 1, above=True, panel="TDRO"),
    Parameter("group_by", None, "A feature whose values are the groups.", panel="TDRO"),
    Parameter("equalize", False, "Divide each group's weight by its size.", bool, panel="TDRO"),
    Parameter("weigh_periods", None, "Give the periods weights too.",
              bool, shown="on, but for S-DRO and literal", panel="TDRO",
              more="Group weights alone cannot forget what was true of a group long ago."),
    Parameter("literal", False, "Follow Algorithm 1 of the TDRO paper as closely as trees allow.",
              bool, panel="TDRO"),
)
# fmt: on

DEFAULTS = {one.name: one.default for one in PARAMETERS}
# The settings that make any ranker plain LambdaMART.
PLAIN = {
    one.name: one.default if one.plain is None else one.plain
    for one in PARAMETERS
    if one.panel == "Method"
}


def documented[T: type](parameters: Iterable[Parameter]) -> Callable[[T], T]:
    """Put these records in place of `{parameters}` in a class's docstring."""
    entries = []
    for one in parameters:
        kind = " or ".join([*([one.kind.__name__] if one.kind else []), *map(repr, one.words)])
        entries += [f"{one.name} : {kind}{', ' * bool(kind)}default {one.default_text}"]
        entries += textwrap.wrap(
            f"{one.help} {one.more}", 92, initial_indent="    ", subsequent_indent="    "
        )

    def fill(owner: T) -> T:
        owner.__doc__ = inspect.cleandoc(owner.__doc__ or "").replace(
            "{parameters}", "\n".join(entries)
        )
        return owner

    return fill


def stored(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters as the JSON codec takes them: a TDRO becomes `{"tdro": its parameters}`."""
    return {
        name: {"tdro": value.get_params()} if hasattr(value, "get_params") else value
        for name, value in parameters.items()
    }
