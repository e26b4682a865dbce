r"""Exact path-dependent TreeSHAP, equal to LightGBM's `pred_contrib`.

On the path to a leaf of value v, let p_j be the share of training rows that pass the splits on
feature j, and s_j be 1 if the row passes them all, else 0. With f_j(t) = p_j + t·(s_j − p_j),

.. math:: \phi_i = \sum_{leaves} \int_0^1 v \, \frac{s_i - p_i}{f_i(t)} \prod_j f_j(t) \, dt

The integrand is a polynomial, so a few Gauss–Legendre points give it exactly. At each point the
products are carried down the tree and summed back up, which costs one pass each way.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rcrank.data.ranking_data import Floats
from rcrank.kernels import kernel
from rcrank.model.model import Model
from rcrank.model.routing import checked_matrix, goes_right, matrix_kernel, node_table
from rcrank.model.tree import Forest, Tree, starts
from rcrank.threads import map_ranges

BLOCK = 128


def contributions(model: Model, matrix: np.ndarray, threads: int = 1) -> Floats:
    """Each row's score in parts: one column for each feature, then one for the mean score.

    The gate and the boost are trees too, so their share goes to the features of their rules.
    """
    trees = model.as_trees()
    mean = sum(np.average(t.leaf_value, weights=np.maximum(t.leaf_count, 1e-9)) for t in trees)
    return np.column_stack([shap_values(trees, matrix, threads), np.full(len(matrix), mean)])


def shap_values(trees: Sequence[Tree], matrix: np.ndarray, threads: int = 1) -> Floats:
    """Each feature's contribution to each row's score, of shape (rows, features).

    A row's contributions sum to its score less the trees' mean score on their training rows.
    """
    forest = Forest.of(trees)
    matrix = checked_matrix(matrix, forest.split_feature.max(initial=-1) + 1)
    values = np.zeros(matrix.shape)
    if len(forest.split_leaf) == 0:
        return values
    _, nodes = node_table(forest)
    layout = (forest.split_starts, forest.split_leaf, nodes)
    cover, earlier, features_on_path = _describe_paths(*layout, forest.leaf_count)
    n_points = (features_on_path + 1) // 2
    points = np.concatenate([_quadrature(n) for n in n_points.tolist()])
    leaves = (forest.leaf_value, int(forest.leaves.max()))
    tables = (*layout, forest.category_bits, *leaves, cover, earlier, starts(n_points), points)
    map_ranges(lambda a, b: _explain(matrix[a:b], values[a:b], *tables), len(matrix), threads)
    return values


@cache
def _quadrature(n: int) -> Floats:
    """Points and weights on [0, 1] that are exact up to degree 2n - 1."""
    if n == 0:
        return np.empty((0, 2))
    points, weights = np.polynomial.legendre.leggauss(n)
    return np.column_stack([(points + 1) / 2, weights / 2])


@kernel
def _describe_paths(
    split_starts: np.ndarray, split_leaf: np.ndarray, nodes: np.ndarray, leaf_count: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split i has the edges 2i (left) and 2i + 1 (right); edge -1 stands for none.

    Returns p after each edge, the last edge above each split that has the same feature, and the
    most features on any path of each tree.
    """
    cover = np.empty(2 * len(nodes) + 1)
    cover[-1] = 1.0
    earlier, above = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    distinct = np.empty(len(nodes), np.int64)
    most = np.empty(len(split_starts) - 1, np.int64)
    rows, edge_into = np.empty(len(leaf_count)), np.empty(len(leaf_count), np.int64)
    for leaf in range(len(leaf_count)):
        rows[leaf], edge_into[leaf] = max(leaf_count[leaf], 1e-9), -1
    for tree in range(len(most)):
        first, last = split_starts[tree], split_starts[tree + 1]
        for split in range(last - 1, first - 1, -1):
            leaf, new = first + tree + split_leaf[split], split + tree + 1
            both = rows[leaf] + rows[new]
            cover[2 * split], cover[2 * split + 1] = rows[leaf] / both, rows[new] / both
            rows[leaf] = both
        most[tree] = 0
        for split in range(first, last):
            leaf, new = first + tree + split_leaf[split], split + tree + 1
            parent = edge = above[split] = edge_into[leaf]
            while edge >= 0 and nodes[edge >> 1].feature != nodes[split].feature:
                edge = above[edge >> 1]
            earlier[split] = edge
            cover[2 * split] *= cover[edge]
            cover[2 * split + 1] *= cover[edge]
            distinct[split] = (distinct[parent >> 1] if parent >= 0 else 0) + (edge < 0)
            most[tree] = max(most[tree], distinct[split])
            edge_into[leaf], edge_into[new] = 2 * split, 2 * split + 1
    return cover, earlier, most


@matrix_kernel
def _explain(
    matrix: np.ndarray,
    values: np.ndarray,
    split_starts: np.ndarray,
    split_leaf: np.ndarray,
    nodes: np.ndarray,
    category_bits: np.ndarray,
    leaf_value: np.ndarray,
    most_leaves: int,
    cover: np.ndarray,
    earlier: np.ndarray,
    point_starts: np.ndarray,
    points: np.ndarray,
) -> None:
    passes = np.empty((2 * most_leaves, BLOCK), np.float64)  # s after each edge of one tree.
    product = np.empty((most_leaves, BLOCK))
    credit = np.empty((matrix.shape[1], BLOCK))
    for row in range(BLOCK):
        passes[-1, row] = 1.0
    for start in range(0, len(matrix), BLOCK):
        block = matrix[start : start + BLOCK]
        size = len(block)
        for feature in range(len(credit)):
            for row in range(size):
                credit[feature, row] = 0.0
        for tree in range(len(split_starts) - 1):
            first, last = split_starts[tree], split_starts[tree + 1]
            for split in range(first, last):
                node, edge, before = (
                    nodes[split],
                    2 * (split - first),
                    max(earlier[split] - 2 * first, -1),
                )
                for row in range(size):
                    right = goes_right(node, category_bits, block[row, node.feature])
                    passes[edge + 1, row] = passes[before, row] * right
                    passes[edge, row] = passes[before, row] - passes[edge + 1, row]
            for point in range(point_starts[tree], point_starts[tree + 1]):
                t, weight = points[point, 0], points[point, 1]
                for row in range(size):
                    product[0, row] = weight
                # Down: at each edge, the feature's new factor f replaces its old one.
                for split in range(first, last):
                    leaf, new, edge = split_leaf[split], split - first + 1, 2 * (split - first)
                    p = cover[earlier[split]] * (1 - t)
                    p_left, p_right = cover[2 * split] * (1 - t), cover[2 * split + 1] * (1 - t)
                    failed, passed = 1 / p, 1 / (p + t)
                    for row in range(size):
                        s_left, s_right = passes[edge, row], passes[edge + 1, row]
                        others = product[leaf, row] * (passed if s_left + s_right else failed)
                        product[leaf, row] = others * (p_left + t * s_left)
                        product[new, row] = others * (p_right + t * s_right)
                for leaf in range(last - first + 1):
                    value = leaf_value[first + tree + leaf]
                    for row in range(size):
                        product[leaf, row] *= value
                # Up: each edge credits its new (s - p) / f less the old, so the last one counts.
                for split in range(last - 1, first - 1, -1):
                    leaf, new, edge = split_leaf[split], split - first + 1, 2 * (split - first)
                    p, p_left, p_right = (
                        cover[earlier[split]],
                        cover[2 * split],
                        cover[2 * split + 1],
                    )
                    # (s - p) / f at s = 1, less its value at s = 0, which cancels out.
                    old = 1 / ((1 - t) * (p + t * (1 - p)))
                    new_left = 1 / ((1 - t) * (p_left + t * (1 - p_left)))
                    new_right = 1 / ((1 - t) * (p_right + t * (1 - p_right)))
                    feature = nodes[split].feature
                    for row in range(size):
                        s_left, s_right = passes[edge, row], passes[edge + 1, row]
                        left, right = product[leaf, row], product[new, row]
                        product[leaf, row] = left + right
                        credit[feature, row] += (
                            left * s_left * new_left
                            + right * s_right * new_right
                            - (left + right) * (s_left + s_right) * old
                        )
        for row in range(size):
            for feature in range(len(credit)):
                values[start + row, feature] = credit[feature, row]
