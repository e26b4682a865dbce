"""Rows to rank: their schema, the cold rule, splits and the simulated marketplace."""
