"""What a column's name says about its part in a ranking table."""

import re

from rcrank.io.tables import name_key

_OUTCOMES = (
    "clicked click isclick isclicked clickbool wasclicked purchased purchase ispurchase "
    "ispurchased bought booked booking bookingbool isbooked converted conversion isconverted "
    "ordered addedtocart addtocart selected"
)

# The usual names of each role, as `name_key` spells them. An earlier line wins over a later one.
_USUAL = {
    "label": (
        "label labels",
        "relevance relevancelabel relevancegrade rel relevant isrelevant judgment judgement",
        "grade target",
        "y",
        _OUTCOMES,
    ),
    "qid": (
        "qid",
        "queryid searchid srchid requestid listid slateid rankingid",
        "groupid sessionid impressionid",
        "query",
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
    "propensity": ("propensity",),
    "weight": ("sampleweight rowweight instanceweight",),
}
ROLES = tuple(_USUAL)

_OUTCOME_KEYS = {*" ".join(_USUAL["label"]).split(), "revenue", "grossbookingsusd", "reward"}
_THINGS = (
    "query|search|session|request|impression|user|customer|visitor|item|product|doc|document"
    "|listing|order|seller|shop|store|row|url|event"
)
_SHOWN = (
    "display|displayed|shown|result|list|serp|search|item|listing|ad|click|original|logged"
    "|impression|rank"
)
_NOT_FEATURES = {
    "an id": r"(.* )?(id|ids|uid|uuid|guid|qid|idx)( ?\d)?|id .*|unnamed \d+|index( level \d+)?"
    r"|level 0|row|key|session|group|doc|document|fold|split|isbn(1[03])?|ean|upc|gtin|[pc]id"
    rf"|({_THINGS}) ?(id|no|num|number|key|code|hash)",
    "a position": rf"(({_SHOWN}|page(?= pos)) )*(rank|ranking|position|pos|slot)"
    r"( index| (in|on) (list|page|results?|serp|search|query)| [01] based)?|result index",
    "a time": r"(.* )?(timestamp|datetime|date|ts|epoch|unix ?time)( (utc|local|[mun]?s|key))?"
    r"|.*ed (at|on)|date \w+ed|created|time (utc|local)|day|week|dt|ds|datekey|yyyymmdd",
    "a row weight or a feature?": r"weights?",
}
# Made from an id, a position or a time, but an ordinary feature: has_id, days_since_date.
_DERIVED = r"\b(is|has|same|match(es)?|count|since|to|until|diff|avg|mean)\b|^(num|n) "
_KINDS = {
    "qid": "an id",
    "item": "an id",
    "user": "an id",
    "time": "a time",
    "position": "a position",
}
_FREE_TEXT = r"(.* )?(query|keywords?|title|description|text|url|comments?|notes?|remarks?)"


def usual_columns(role: str, names: list[str]) -> list[str]:
    """The columns whose names fit the role best. More than one is a tie."""
    keys = [name_key(name) for name in names]
    for line in _USUAL[role]:
        if found := [name for name, key in zip(names, keys, strict=True) if key in line.split()]:
            return found
    return []


def suspicion(name: str) -> str | None:
    """Why a column of this name should not be a feature unasked, if there is a reason."""
    if name_key(name) in _OUTCOME_KEYS:
        return "another outcome"
    if re.search(_DERIVED, words(name)):
        return None
    for kind, pattern in _NOT_FEATURES.items():
        if re.fullmatch(pattern, words(name)):
            return kind
    return next((kind for role, kind in _KINDS.items() if usual_columns(role, [name])), None)


def names_free_text(name: str) -> bool:
    return bool(re.fullmatch(_FREE_TEXT, words(name)))


def words(name: str) -> str:
    """ "doc id" for docId, DOC_ID and doc-id."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
