"""Ranking data: what it is, and where it comes from."""
