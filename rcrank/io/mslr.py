"""MSLR-WEB10K and WEB30K (Qin and Liu, Microsoft Research): what the 136 features are."""

import re

_STREAMS = ("body", "anchor", "title", "URL", "whole document")
_STATISTICS = ("sum", "min", "max", "mean", "variance")
_PER_STREAM = (
    "covered query term number",
    "covered query term ratio",
    "stream length",
    "IDF",
    *(
        f"{statistic} of {quantity}"
        for quantity in ("term frequency", "length-normalized term frequency", "tf*idf")
        for statistic in _STATISTICS
    ),
    "boolean model",
    "vector space model",
    "BM25",
    "LMIR.ABS",
    "LMIR.DIR",
    "LMIR.JM",
)
_PER_PAGE = (
    "number of slashes in URL",
    "length of URL",
    "inlink number",
    "outlink number",
    "PageRank",
    "SiteRank",
    "QualityScore",
    "QualityScore2",
    "query-URL click count",
    "URL click count",
    "URL dwell time",
)
_IN_ORDER = (*(f"{name} ({stream})" for name in _PER_STREAM for stream in _STREAMS), *_PER_PAGE)

FEATURE_NAMES = {f"f{number}": name for number, name in enumerate(_IN_ORDER, start=1)}
EXPOSURE = ("f134", "f135", "f136")


def has_mslr_rows(head: bytes) -> bool:
    """Whether the first line is a grade, a query id and features 1 to 136."""
    return bool(re.match(rb"[0-4] qid:\d+( \d+:\S+){135} 136:\S+ *[\r\n]", head))
