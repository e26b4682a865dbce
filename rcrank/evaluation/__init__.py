"""Metrics, views, intervals and reliance."""
