"""LambdaMART's pair gradients, with a weight on the pairs that each row should win."""

import math
from dataclasses import dataclass

import numpy as np

from rcrank.data.queries import Queries
from rcrank.data.ranking_data import Floats
from rcrank.kernels import kernel
from rcrank.threads import map_ranges
from rcrank.training.openmp import on_lightgbm_threads
from rcrank.training.portable import LANES, exp, log1p, push_pairs

_ROWS_WORTH_A_THREAD = 10_000
# Gradients are rounded to this many bits below the mean weight. Their sums are then exact in
# float64, so trees depend neither on the thread count nor on the order of addition.
_BITS = 29


@dataclass(frozen=True)
class Objective:
    """LightGBM's lambdarank settings."""

    sigmoid: float = 1.0
    truncation: int = 30
    normalize: bool = True
    label_gain: tuple[float, ...] | None = None

    def gains(self, y: Floats) -> Floats:
        if self.label_gain is None:
            return np.expm1(y * math.log(2))
        return np.asarray(self.label_gain, dtype=float)[y.astype(np.int64)]


def quantum_of(weights: np.ndarray) -> float:
    """The power of two that gradients under these weights are multiples of."""
    return math.ldexp(1, math.frexp(float(weights.mean()))[1] - _BITS)


class PairGradients:
    """Gradients of one training set, for one caller at a time.

    `tie_keys` orders rows of equal score, lowest first.
    """

    def __init__(
        self, y: Floats, queries: Queries, objective: Objective, tie_keys: np.ndarray, threads: int
    ) -> None:
        self._objective, self._starts, self._tie_keys = objective, queries.starts, tie_keys
        self._gains = objective.gains(y).astype(np.float32)
        # Kept from round to round: the last order is nearly the next.
        self._ranking = queries.order.astype(np.int32)
        self._discounts = (1 / np.log2(2 + np.arange(queries.sizes.max(initial=1)))).astype(
            np.float32
        )
        self._inverse_ideal = _inverse_ideal_dcg(
            self._gains, self._ranking, self._starts, self._discounts, objective.truncation
        )
        self._threads = min(threads, len(y) // _ROWS_WORTH_A_THREAD)
        self._by_row = np.zeros((2, len(y)), np.float32)

    def by_row(self, scores: Floats, weights: np.ndarray) -> np.ndarray:
        """Gradients and hessians, shape (2, rows), for float32 `weights`. The array is reused."""
        no_cells, no_leaves = np.zeros(0, np.int32), np.zeros((0, 0), np.int32)
        self._run(scores, weights, no_cells, no_leaves, (1, 0))
        return self._by_row

    def by_leaf(
        self, scores: Floats, cells: np.ndarray, leaves: np.ndarray, shape: tuple[int, int]
    ) -> Floats:
        """Unweighted gradients summed by the better row's cell and by leaf.

        `leaves` holds each row's leaf in each tree, numbered across the trees; `shape` is the
        number of cells and of leaves.
        """
        return self._run(scores, np.ones(len(scores), np.float32), cells, leaves, shape)

    def row_losses(self, scores: Floats) -> Floats:
        """Each row's mean logistic loss over the pairs it should win; NaN if it has none.

        Call it after `by_row` or `by_leaf` on the same scores: it relies on their sort.
        """
        losses = np.full(len(scores), np.nan)

        def work(start: int, stop: int) -> None:
            _row_losses(scores, self._gains, self._ranking, self._queries_in(start, stop), losses)

        map_ranges(work, len(self._ranking), self._threads, on_lightgbm_threads)
        return losses

    def _queries_in(self, start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(self._starts, (start, stop))
        return self._starts[first : last + 1]

    def _run(
        self,
        scores: Floats,
        weights: np.ndarray,
        cells: np.ndarray,
        leaves: np.ndarray,
        shape: tuple[int, int],
    ) -> Floats:
        objective, quantum = self._objective, quantum_of(weights)

        def work(start: int, stop: int) -> Floats:
            sums = np.zeros(shape)
            _pair_gradients(
                scores, self._gains, weights, self._tie_keys, self._ranking,
                self._queries_in(start, stop),
                self._inverse_ideal[np.searchsorted(self._starts, start) :], self._discounts,
                float(objective.sigmoid), objective.truncation, objective.normalize, quantum,
                self._by_row, cells, leaves, sums,
            )  # fmt: skip
            return sums

        return np.sum(
            map_ranges(work, len(self._ranking), self._threads, on_lightgbm_threads), axis=0
        )


@kernel
def _sort_descending(rows: np.ndarray, values: np.ndarray, size: int, keys: np.ndarray) -> None:
    """Insertion sort of `values` and `rows` together; long lists get Shell's wide passes first."""
    gap = 2 + size // 16
    while gap != 1:
        gap = gap // 3 if gap > 12 else 1
        for i in range(gap, size):
            value, row = values[i], rows[i]
            j = i
            while j >= gap:
                above = np.uint64(j - gap)  # Unsigned, to spare the check for a negative index.
                if values[above] > value or (
                    values[above] == value and keys[rows[above]] <= keys[row]
                ):
                    break
                values[np.uint64(j)], rows[np.uint64(j)] = values[above], rows[above]
                j -= gap
            values[np.uint64(j)], rows[np.uint64(j)] = value, row


@kernel
def _inverse_ideal_dcg(
    gains: np.ndarray, order: np.ndarray, starts: np.ndarray, discounts: np.ndarray, top: int
) -> np.ndarray:
    inverse = np.zeros(len(starts) - 1)
    best = np.empty(min(top, len(discounts)) + 1)
    for query in range(len(inverse)):
        best[:] = 0.0
        for place in range(starts[query], starts[query + 1]):
            gain, slot = gains[order[place]], len(best) - 1
            while slot > 0 and best[slot - 1] < gain:
                best[slot] = best[slot - 1]
                slot -= 1
            best[slot] = gain
        ideal = 0.0
        for slot in range(len(best) - 1):
            ideal += best[slot] * discounts[slot]
        inverse[query] = 1 / ideal if ideal > 0 else 0.0
    return inverse


@kernel
def _pair_gradients(
    scores: np.ndarray, gains: np.ndarray, weights: np.ndarray, tie_keys: np.ndarray,
    ranking: np.ndarray, starts: np.ndarray, inverse_ideal: np.ndarray, discounts: np.ndarray,
    sigmoid: float, top: int, normalize: bool, quantum: float,
    by_row: np.ndarray, cells: np.ndarray, leaves: np.ndarray, by_leaf: np.ndarray,
) -> None:  # fmt: skip
    """Fill `by_row`, or with `cells` add to `by_leaf`. docs/method.md gives the formula."""
    f32 = np.float32
    room = len(discounts) + LANES
    exact = np.empty(room)
    score, odds, hessian = np.zeros(room, f32), np.ones(room, f32), np.zeros(room, f32)
    gain, top_gain, discount = np.zeros(room, f32), np.zeros(room, f32), np.zeros(room, f32)
    for rank in range(len(discounts)):
        discount[rank] = discounts[rank]
    # One line of gradients for each cell met in the query; a single line without cells.
    lines = np.empty((len(by_leaf), room), f32)
    line_cell = np.zeros(len(by_leaf), np.int32)

    for query in range(len(starts) - 1):
        if inverse_ideal[query] == 0:
            continue
        rows = ranking[starts[query] : starts[query + 1]]
        size = len(rows)
        for i in range(size):
            exact[i] = scores[rows[i]]
        _sort_descending(rows, exact, size, tie_keys)
        padded = (size + LANES - 1) // LANES * LANES
        padded_top = min(padded, (top + LANES - 1) // LANES * LANES)
        least = f32(2)
        for i in range(padded):
            # Gains are at most 1 here, so a 2 marks a row that no other beats.
            gain[i] = gains[rows[i]] * inverse_ideal[query] if i < size else 2
            top_gain[i] = gain[i] if i < top else 2
            least = min(least, gain[i])
            hessian[i] = 0
        damped = normalize and exact[0] != exact[size - 1]
        floor, slope = (f32(0.01), f32(1)) if damped else (f32(1), f32(0))

        used, pushed, origin = 0, 0.0, np.inf
        for i in range(size):
            if gain[i] == least:
                continue
            if sigmoid * (origin - exact[i]) > 25:
                # One exp per row serves all pairs, from an origin that keeps float32 in range.
                origin = exact[i]
                for j in range(size):
                    score[j] = exact[j] - origin
                    odds[j] = exp(min(max(sigmoid * score[j], -50.0), 25.0))
            cell, line = cells[rows[i]] if len(cells) else 0, 0
            while line < used and line_cell[line] != cell:
                line += 1
            gradient = lines[line]
            if line == used:
                line_cell[line] = cell
                gradient[:padded] = 0
                used += 1

            weight = weights[rows[i]]
            push_sum, curve_sum = push_pairs(  # type: ignore[call-arg, var-annotated]
                padded if i < top else padded_top,
                (gain if i < top else top_gain, discount, score, odds, gradient, hessian),
                (gain[i], discount[i], score[i], odds[i], weight, floor, slope),
            )
            gradient[i] -= weight * push_sum
            hessian[i] += weight * curve_sum
            pushed += 2 * sigmoid * float(push_sum)

        scale = sigmoid / quantum
        if normalize and pushed > 0:
            scale *= log1p(pushed) / (log1p(1.0) * pushed)
        for line in range(used):
            for i in range(size):
                value = np.rint(lines[line, i] * scale) * quantum
                if len(cells):
                    for tree in range(len(leaves)):
                        by_leaf[line_cell[line], leaves[tree, rows[i]]] += value
                else:
                    by_row[0, rows[i]] = value
                    by_row[1, rows[i]] = np.rint(hessian[i] * scale * sigmoid) * quantum


@kernel
def _row_losses(
    scores: np.ndarray, gains: np.ndarray, ranking: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    longest = 0
    for query in range(len(starts) - 1):
        longest = max(longest, starts[query + 1] - starts[query])
    odds, gain, winners = np.empty(longest), np.empty(longest), np.empty(longest, np.int32)
    own_gain, inverse, product = np.empty(longest), np.empty(longest), np.empty(longest)
    pairs, loss = np.empty(longest), np.empty(longest)
    for query in range(len(starts) - 1):
        rows = ranking[starts[query] : starts[query + 1]]
        high, least, most, count = scores[rows[0]], np.inf, -np.inf, 0
        for i in range(len(rows)):
            odds[i], gain[i] = max(scores[rows[i]] - high, -600.0), gains[rows[i]]
            least, most = min(least, gain[i]), max(most, gain[i])
        for i in range(len(rows)):
            odds[i] = exp(odds[i])
        for i in range(len(rows)):
            winners[count], own_gain[count], inverse[count] = rows[i], gain[i], 1 / odds[i]
            product[count], pairs[count], loss[count] = 1, 0, 0
            count += gain[i] > least
        # A sum of logs is the log of a product; this many factors cannot overflow.
        batch = max(1, int(690 / (1 + high - scores[rows[-1]])))
        for first in range(0, len(rows), batch):
            for j in range(first, min(first + batch, len(rows))):
                rival_gain, rival_odds = gain[j], odds[j]
                for i in range(count if rival_gain < most else 0):
                    beaten = rival_gain < own_gain[i]
                    product[i] *= 1 + rival_odds * inverse[i] * beaten
                    pairs[i] += beaten
            for i in range(count):
                loss[i] += log1p(product[i] - 1)
                product[i] = 1
        for i in range(count):
            out[winners[i]] = loss[i] / pairs[i]
