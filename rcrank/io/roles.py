"""Which column plays which role, and what a column's name says against it as a feature."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from rcrank.errors import InputError
from rcrank.io import cells
from rcrank.io.tables import Column, find_column, name_key
from rcrank.io.times import holds_times

_OUTCOMES = (
    "clicked click isclick isclicked clickbool wasclicked purchased purchase ispurchase "
    "ispurchased bought booked booking bookingbool isbooked converted conversion isconverted "
    "ordered addedtocart addtocart selected"
)
# The usual names of each role, as `name_key` spells them, from the plainest down.
_USUAL = {
    "label": (
        "label labels",
        "relevance relevancelabel relevancegrade rel relevant isrelevant judgment judgement",
        f"grade target y {_OUTCOMES}",
    ),
    "qid": (
        "qid",
        "queryid searchid srchid requestid listid slateid rankingid",
        "groupid sessionid impressionid query",
    ),
    "item": (
        "item itemid",
        "docid docno documentid productid listingid movieid articleid propid sku asin",
    ),
    "user": ("user userid", "customerid visitorid memberid"),
    "time": (
        "timestamp",
        "ts datetime eventtime eventtimestamp searchtime querytime requesttime",
        "date eventdate searchdate",
        "time",
    ),
    "position": ("position", "pos displayposition shownposition displayrank"),
    "propensity": ("propensity", "propensityscore propensities pscore examinationprobability"),
    "weight": ("sampleweight rowweight instanceweight",),
}
ROLES = tuple(_USUAL)
_TIERS = {
    key: (role, tier)
    for role, lines in _USUAL.items()
    for tier, line in enumerate(lines)
    for key in line.split()
}
_THINGS = (
    "query|search|session|request|impression|user|customer|visitor|item|product|doc|document"
    "|listing|order|seller|shop|store|row|url|event"
)
_SHOWN = (
    "display|displayed|shown|result|list|serp|search|item|listing|ad|click|original|logged"
    "|impression|rank"
)
_NOT_FEATURES = {
    "another outcome": "revenue|gross bookings usd|reward",
    "an id": r"(.* )?(id|ids|uid|uuid|guid|qid|idx)( ?\d)?|id .*|unnamed \d+|index( level \d+)?"
    r"|level 0|row|key|session|group|doc|document|fold|split|isbn(1[03])?|ean|upc|gtin|[pc]id"
    rf"|({_THINGS}) ?(id|no|num|number|key|code|hash)",
    "a position": rf"(({_SHOWN}|page(?= pos)) )*(rank|ranking|position|pos|slot)"
    r"( index| (in|on) (list|page|results?|serp|search|query)| [01] based)?|result index",
    "a time": r"(.* )?(timestamp|datetime|date|ts|epoch|unix ?time)( (utc|local|[mun]?s|key))?"
    r"|.*ed (at|on)|date \w+ed|created|time (utc|local)|day|week|dt|ds|datekey|yyyymmdd",
    "a row weight or a feature?": r"weights?|(ips|ipw|inverse propensity)( weight| score)?",
}
# Made from an id, a position or a time, but an ordinary feature: has_id, days_since_date.
_DERIVED = r"\b(is|has|same|match(es)?|count|since|to|until|diff|avg|mean)\b|^(num|n) "
_KINDS = dict.fromkeys(("qid", "item", "user"), "an id")
_KINDS |= {"label": "another outcome", "time": "a time", "position": "a position"}


def find_roles(
    frame: pd.DataFrame,
    named: Mapping[str, Column | None],
    required: Collection[str] = (),
    taken: Collection[str] = (),
) -> dict[str, str]:
    """The column of each role in `named`: as named, or else by a usual name and fitting values."""
    roles = {role: find_column(frame, c, role) for role, c in named.items() if c is not None}
    usual = {n: _TIERS[key] for n in frame.columns if (key := name_key(n)) in _TIERS}
    for role in sorted((role for role in named if role not in roles), key="qid".__ne__):
        # One column may be both the query and the user, as in a recommender's lists.
        used = {*taken, *(c for r, c in roles.items() if (role, r) != ("user", "qid"))}
        tiers = {n: tier for n, (its, tier) in usual.items() if its == role and n not in used}
        found = sorted(tiers, key=tiers.__getitem__)
        if role not in ("label", "qid") or (len(found) > 1 and tiers[found[0]]):
            found = [n for n in found if _fits(role, frame[n], frame.get(roles.get("qid")))]
        rivals = [n for n in found[1:] if _rivals(role, frame[found[0]], frame[n], tiers)]
        if found and not rivals:
            roles[role] = found[0]
        elif role in required or (found and role in ("qid", "time")):
            raise _unclear(frame, role, found[:1] + rivals)
    return {role: roles[role] for role in named if role in roles}


def _fits(role: str, column: pd.Series, qid: pd.Series | None) -> bool:
    """Whether the values bear the name out: a `time` may be minutes, and a `grade` a letter."""
    head, key = column.iloc[:10_000], name_key(column.name)
    if role in ("item", "user"):
        return not cells.missing_ids(column).any()
    if role == "qid":
        return not (head.is_unique and column.is_unique)
    if key in ("time", "date") and qid is not None and not holds_times(column):
        shared = head.groupby(qid.iloc[:10_000].to_numpy()).nunique().mean() < 1.1
        return shared or cells.typed(head).is_monotonic_increasing
    if role == "propensity" and key != role:
        return not (cells.to_numbers(head) > 1).any()
    numbers = head.dropna().iloc[:20].astype(str).str.contains(r"(?i)\d|^(?:true|false|yes|no)$")
    return role not in ("label", "position") or numbers.any()


def _rivals(role: str, best: pd.Series, other: pd.Series, tiers: dict[str, int]) -> bool:
    """Whether `other` may as well be meant, and would give another result."""
    tier, tied = tiers[str(best.name)], tiers[str(best.name)] == tiers[str(other.name)]
    if role not in ("label", "qid") or (tier == 0 and not tied):
        return tied
    if role == "label":
        return not cells.typed(best).eq(cells.typed(other)).all()
    lists, others = pd.factorize(best)[0], pd.factorize(other)[0]
    pairs = len(np.unique(lists * (len(best) + 1) + others))
    # A search id needs no choice between it and the sessions or the query texts that it refines.
    return pairs > lists.max() + 1 or (tied and pairs > others.max() + 1)


def _unclear(frame: pd.DataFrame, role: str, found: list[str]) -> InputError:
    names, source = list(frame.columns), cells.source_of(frame)
    what = "query id" if role == "qid" else role
    if role == "qid" and not found and (users := usual_columns("user", names)):
        return InputError(
            f"{source} has no query id, only the user id {users[0]!r}. If each user's rows are "
            f"one list to rank, pass --qid {users[0]} (qid= in Python). If this is a log of "
            "what users chose, turn it into lists with `rcrank prepare`."
        )
    if found:
        cause = f"{' and '.join(map(repr, found))} could each be the {what}"
    elif names[0] == "1":
        cause = f"there is no header, so the {what} must be given by number, from 1 to {len(names)}"
    else:
        listed = ", ".join(names[:15]) + ", ..." * (len(names) > 15)
        cause = f"no column has a usual name for the {what} (there are: {listed})"
    return InputError(f"{source}: {cause}. Name it with --{role} COLUMN ({role}= in Python).")


def usual_columns(role: str, names: list[str]) -> list[str]:
    """The columns whose names fit the role best. More than one is a tie."""
    tiers = {n: found[1] for n in names if (found := _TIERS.get(name_key(n), (0, 0)))[0] == role}
    return [name for name, tier in tiers.items() if tier == min(tiers.values())]


def suspicion(name: str) -> str | None:
    """What a column of this name may be instead of a feature, if anything."""
    if kind := _KINDS.get(_TIERS.get(name_key(name), ("", 0))[0]):
        return kind
    if re.search(_DERIVED, spelled := words(name)):
        return None
    return next(
        (kind for kind, names in _NOT_FEATURES.items() if re.fullmatch(names, spelled)), None
    )


def words(name: str) -> str:
    """The name as "doc id", from docId, DOC_ID, doc-id or doc_id:token."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|:(token|float)(_seq)?$", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()
