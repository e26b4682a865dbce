"""Closed-form Gaussian ridge theory of the curriculum."""
