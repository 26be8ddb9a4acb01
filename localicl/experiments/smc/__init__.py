"""Estimated curves, by sequential Monte Carlo."""
