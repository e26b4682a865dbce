"""Impression logs: the lists that were shown, with each item's history added."""
