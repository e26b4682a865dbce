"""Every ranking metric of every query, in one compiled pass.

Only the relevant rows are sorted. Each other row is counted into the gap or the tie where it
falls, which is all that a metric needs to know of it.
"""

import numpy as np
from numba import njit

from rcrank.data.ranking_data import Floats, Ints

KINDS = ("ndcg", "recall", "auc", "mrr", "map")
DCG, RECALL, AUC, MRR, MAP = range(len(KINDS))

# Up to this cut-off it pays to find the last score that counts, and to skip the rows under it.
_SHALLOW = 32


@njit(cache=True, nogil=True, error_model="numpy")
def measure_queries(
    scores: Floats,
    gains: Floats,
    credit: Floats,
    rows: Ints,
    starts: Ints,
    kinds: Ints,
    cutoffs: Ints,
    discounts: Floats,
    out: Floats,
) -> None:
    """Fill `out[metric, query]`, NaN where the metric is undefined. DCG is left unnormalised.

    Query q holds `rows[starts[q]:starts[q + 1]]`. `credit` is a relevant row's weight and 0 for
    the others. `discounts[r]` is the sum of the first r discounts, up to the longest query.
    """
    room = len(discounts)
    found, others, best = np.empty(room), np.empty(room), np.empty(_SHALLOW)
    found_rows = np.empty(room, np.int64)
    above, tied = np.empty(room, np.int64), np.empty(room, np.int64)
    depth = 0
    for cutoff in cutoffs:
        depth = max(depth, cutoff)

    for query in range(len(starts) - 1):
        first, last = starts[query], starts[query + 1]
        total = 0.0
        for place in range(first, last):
            total += credit[rows[place]]
        for metric in range(len(kinds)):
            out[metric, query] = 0.0 if total else np.nan
        if not total:
            continue

        floor = -np.inf
        if depth <= _SHALLOW and depth < last - first:
            for slot in range(depth):
                best[slot] = floor
            for place in range(first, last):
                score = scores[rows[place]]
                if score > floor:
                    for slot in range(depth):
                        best[slot], score = max(best[slot], score), min(best[slot], score)
                    floor = best[depth - 1]

        n_found = n_others = 0
        for place in range(first, last):
            row = rows[place]
            score = scores[row]
            if score >= floor:
                found[n_found], found_rows[n_found], others[n_others] = score, row, score
                n_found += credit[row] > 0
                n_others += credit[row] == 0
        if not n_found:
            continue
        _sort_descending(found, found_rows, n_found)
        _count_others(found, n_found, others, n_others, above, tied)

        start = others_before = 0
        while start < n_found:
            stop, gain, weight = start, 0.0, 0.0
            while stop < n_found and found[stop] == found[start]:
                gain += gains[found_rows[stop]]
                weight += credit[found_rows[stop]]
                stop += 1
            # A tie of `size` rows, `hits` of them relevant, takes the ranks after `rank`.
            others_before += above[start]
            rank, hits, share = start + others_before, stop - start, weight / total
            size = hits + tied[start]
            for metric in range(len(kinds)):
                kind, shown = kinds[metric], min(size, cutoffs[metric] - rank)
                if shown <= 0:
                    continue
                value = 0.0
                if kind == DCG:
                    value = gain * (discounts[rank + shown] - discounts[rank]) / size
                elif kind == RECALL:
                    value = share * shown / size
                elif kind == AUC:
                    value = share * (n_others - others_before - tied[start] / 2) / n_others
                elif kind == MAP:
                    density = (hits - 1) / max(size - 1, 1)
                    for step in range(shown):
                        value += share * (start + 1 + step * density) / (size * (rank + step + 1))
                elif start == 0:
                    none_yet = 1.0
                    for step in range(min(shown, size - hits + 1)):
                        value += none_yet * hits / ((size - step) * (rank + step + 1))
                        none_yet *= 1 - hits / (size - step)
                out[metric, query] += value
            others_before += tied[start]
            start = stop


@njit(cache=True, nogil=True, error_model="numpy")
def _sort_descending(scores: Floats, rows: Ints, count: int) -> None:
    """Shell sort: on the short lists that are usual it is an insertion sort, with no allocation."""
    gap = 1
    while gap < count // 16:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, count):
            score, row, slot = scores[place], rows[place], place
            while slot >= gap and scores[slot - gap] < score:
                scores[slot], rows[slot] = scores[slot - gap], rows[slot - gap]
                slot -= gap
            scores[slot], rows[slot] = score, row
        gap //= 3


@njit(cache=True, nogil=True)
def _count_others(
    found: Floats, n_found: int, others: Floats, n_others: int, above: Ints, tied: Ints
) -> None:
    """Count the other rows that are just `above` each of the sorted `found`, or `tied` with it."""
    for slot in range(n_found + 1):
        above[slot] = tied[slot] = 0
    found[n_found] = -np.inf
    for place in range(n_others):
        score, slot, span = others[place], 0, n_found
        while span > 1:
            half = span >> 1
            slot += half * (found[slot + half - 1] > score)
            span -= half
        slot += found[slot] > score
        if found[slot] == score:
            tied[slot] += 1
        else:
            above[slot] += 1
