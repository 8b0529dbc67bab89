"""Splits, and the fits made on them."""
