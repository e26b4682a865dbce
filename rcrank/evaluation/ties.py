"""Where each query's relevant rows rank, which is all that a metric needs to know.

Only the relevant rows are sorted. Each other row is counted into the gap or the tie where it falls.
"""

import numpy as np

from rcrank.data.ranking_data import Floats, Ints
from rcrank.kernels import kernel

# `size` rows of one score take the ranks after the first `above`. The other fields are about the
# relevant rows among them, of which there is at least one: their number, and the sums of their
# gains, weights and squared weights. `weight_above` sums the weights of those that rank higher.
TIE = np.dtype(
    [(name, np.int64) for name in ("query", "above", "size", "hits")]
    + [(name, np.float64) for name in ("gain", "weight", "squares", "weight_above")]
)

# Up to this cut-off it pays to find the last score that counts, and to skip the rows under it,
# in a list that has more relevant rows than that.
_SHALLOW = 32


@kernel
def find_ties(
    scores: Floats,
    gains: Floats,
    weights: Floats,
    rows: Ints,
    starts: Ints,
    depth: int,
    ties: np.ndarray,
) -> int:
    """Fill `ties` with a record for each score that a relevant row has, and return their number.

    Query q holds `rows[starts[q]:starts[q + 1]]`, and `weights` is 0 for irrelevant rows. Ties
    that start past the rank `depth` may be left out.
    """
    room = 1
    for query in range(len(starts) - 1):
        room = max(room, starts[query + 1] - starts[query] + 1)
    found, others, best = np.empty(room), np.empty(room), np.empty(_SHALLOW)
    found_rows = np.empty(room, np.int64)
    above, tied = np.empty(room, np.int64), np.empty(room, np.int64)
    count = 0
    for query in range(len(starts) - 1):
        first, last = starts[query], starts[query + 1]
        relevant = 0
        for member in rows[first:last]:
            relevant += weights[np.uint64(member)] > 0
        if not relevant:
            continue

        floor = -np.inf
        if depth <= _SHALLOW and depth < relevant:
            for slot in range(depth):
                best[slot] = floor
            for place in range(first, last):
                score = scores[rows[place]]
                if score > floor:
                    for slot in range(depth):
                        best[slot], score = max(best[slot], score), min(best[slot], score)
                    floor = best[depth - 1]

        n_found = n_others = 0
        for member in rows[first:last]:
            row = np.uint64(member)  # Unsigned indices spare the check for negative ones.
            score, hit = scores[row], weights[row] > 0
            if score >= floor:
                found[np.uint64(n_found)], found_rows[np.uint64(n_found)] = score, member
                others[np.uint64(n_others)] = score
                n_found += hit
                n_others += not hit
        if not n_found:
            continue
        _sort_descending(found, found_rows, n_found)
        _count_others(found, n_found, others, n_others, above, tied)

        start, rank, weight_above = 0, 0, 0.0
        while start < n_found:
            stop, gain, weight, squares = start, 0.0, 0.0, 0.0
            while stop < n_found and found[stop] == found[start]:
                gain += gains[found_rows[stop]]
                weight += weights[found_rows[stop]]
                squares += weights[found_rows[stop]] ** 2
                stop += 1
            tie = ties[count]
            tie["query"], tie["above"] = query, rank + above[start]
            tie["size"], tie["hits"] = stop - start + tied[start], stop - start
            tie["gain"], tie["weight"], tie["squares"] = gain, weight, squares
            tie["weight_above"] = weight_above
            start, rank, weight_above = stop, tie["above"] + tie["size"], weight_above + weight
            count += 1
    return count


@kernel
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


@kernel
def _count_others(
    found: Floats, n_found: int, others: Floats, n_others: int, above: Ints, tied: Ints
) -> None:
    """Count the other rows that are just `above` each of the sorted `found`, or `tied` with it."""
    if n_found <= _SHALLOW:  # A vectorised pass for each beats a search for each other row.
        passed = 0
        for slot in range(n_found):
            score, higher, equal = found[slot], 0, 0
            for place in range(n_others):
                higher += others[place] > score
                equal += others[place] == score
            above[slot], tied[slot], passed = higher - passed, equal, higher + equal
        return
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
