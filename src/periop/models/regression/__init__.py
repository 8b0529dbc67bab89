"""Logistic regression as journals expect it: splines, odds ratios and the full equation."""

from periop.models.regression.model import Logistic

__all__ = ["Logistic"]
