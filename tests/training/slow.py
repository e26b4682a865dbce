"""LambdaMART's pairs, written out one by one in float64."""

import numpy as np


def pairs(y, scores, qid, keys, sigmoid=1.0, top=30, normalize=True):
    """(better row, worse row, push, curvature) of every pair, after the query's normaliser."""
    found = []
    for query in np.unique(qid):
        rows = sorted(np.flatnonzero(qid == query), key=lambda row: (-scores[row], keys[row]))
        gain, discount = 2.0 ** y[rows] - 1, 1 / np.log2(2 + np.arange(len(rows)))
        ideal = (np.sort(gain)[::-1] * discount)[:top].sum()
        own = []
        for i, better in enumerate(rows):
            for j, worse in enumerate(rows):
                if y[better] > y[worse] and min(i, j) < top:
                    gap = scores[better] - scores[worse]
                    swap = (gain[i] - gain[j]) * abs(discount[i] - discount[j]) / ideal
                    if normalize and np.ptp(scores[rows]) > 0:
                        swap /= 0.01 + abs(gap)
                    rho = np.exp(-np.logaddexp(0, sigmoid * gap))
                    push = sigmoid * rho * swap
                    own.append((better, worse, push, sigmoid * (1 - rho) * push))
        total = 2 * sum(pair[2] for pair in own)
        scale = np.log1p(total) / np.log(2) / total if normalize and total > 0 else 1
        found += [(b, w, push * scale, curve * scale) for b, w, push, curve in own]
    return found


def gradients(found, weights):
    out = np.zeros((2, len(weights)))
    for better, worse, push, curve in found:
        out[:, better] += weights[better] * np.array([-push, curve])
        out[:, worse] += weights[better] * np.array([push, curve])
    return out
