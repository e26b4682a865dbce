"""Ranking metrics, under their public name."""

from rcrank.evaluation.metrics import auc, average_precision, mrr, ndcg, recall

__all__ = ["auc", "average_precision", "mrr", "ndcg", "recall"]
