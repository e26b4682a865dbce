"""Collaborative scores, and content mapped to them."""
