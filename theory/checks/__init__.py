"""Checks of the closed forms by methods that share no algebra with them."""
