"""One record for each method. `compare`, `feedback`, their reports and the docs all read these."""

from typing import Literal, NamedTuple

Changes = dict[str, object]
Needs = tuple[Literal["exposure features", "content features", "a time"], ...]


class Method(NamedTuple):
    """A way to treat new items: plain LambdaMART with a few settings changed.

    Attributes
    ----------
    label : its name in a sentence.
    explanation : what it does, in one line.
    tried : the changes that `compare` tries; `feedback` runs the first. A float depth is a share
        of the trees, and `reweighting` holds the arguments of `TDRO`.
    needs : what the data must have.
    """

    label: str
    explanation: str
    tried: tuple[Changes, ...]
    needs: Needs = ()


_STAGED: Needs = ("exposure features", "content features")
_GATE: Changes = {"anchor": "gate", "curriculum_depth": 0.5, "gate_share": 0.0, "content_pace": 2.0}

METHODS = {
    "plain": Method("plain LambdaMART", "Every tree sees every feature.", ({},)),
    "content-only": Method(
        "the content-only model", "No tree sees history.", ({"curriculum_depth": 1.0},), _STAGED
    ),
    "curriculum": Method(
        "the curriculum",
        "The first trees see content features only, and the rest see everything.",
        tuple({"curriculum_depth": share} for share in (0.25, 0.1, 0.5)),
        _STAGED,
    ),
    "anchor": Method(
        "the anchored curriculum",
        "A curriculum whose later trees are held back from moving rows that have no history.",
        tuple({"curriculum_depth": 0.25, "anchor_strength": strength} for strength in (0.3, 0.03)),
        _STAGED,
    ),
    "gate": Method(
        "the gated curriculum",
        "A curriculum in which rows with no history skip the later trees.",
        (_GATE, _GATE | {"gate_share": 0.5}, _GATE | {"curriculum_depth": 0.25, "gate_share": 0.5}),
        _STAGED,
    ),
    "dropout": Method(
        "exposure dropout",
        "A random share of the training rows have their history erased.",
        ({"exposure_dropout": 0.3}, {"exposure_dropout": 0.1}),
        _STAGED,
    ),
    "cold weight": Method(
        "extra weight on cold rows",
        "The pairs that cold rows should win count for more.",
        ({"cold_weight": 3.0},),
        _STAGED,
    ),
    "recency": Method(
        "recency weights",
        "Recent rows count for more than old ones.",
        ({"recency_half_life": 0.5}, {"recency_half_life": 0.125}),
        ("a time",),
    ),
    "s-dro": Method(
        "S-DRO",
        "The groups of items that are ranked worst get more weight.",
        ({"reweighting": {"shift_strength": 0}},),
        ("content features",),
    ),
    "tdro": Method(
        "TDRO",
        "More weight goes to badly ranked groups of items, and to where tastes are moving.",
        ({"reweighting": {}}, {"reweighting": {"step_size": 0.15}}),
        ("content features", "a time"),
    ),
    "gate+recency": Method(
        "the gated curriculum with recency weights",
        "The gate and the stronger recency weights together.",
        (_GATE | {"recency_half_life": 0.125},),
        (*_STAGED, "a time"),
    ),
    "gate+tdro": Method(
        "the gated curriculum with TDRO",
        "The gate and TDRO together.",
        (_GATE | {"reweighting": {}},),
        (*_STAGED, "a time"),
    ),
}
