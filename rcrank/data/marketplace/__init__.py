"""A simulated marketplace, in which the truth behind every label is known."""

from rcrank.data.marketplace.impressions import simulate_impressions
from rcrank.data.marketplace.logs import simulate, simulate_events
from rcrank.data.marketplace.settings import Market
from rcrank.data.marketplace.world import World

__all__ = ["Market", "World", "simulate", "simulate_events", "simulate_impressions"]
