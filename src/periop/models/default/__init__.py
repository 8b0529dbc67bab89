"""The default model: boosted decision tables and an additive model, bagged and blended."""

from periop.models.default.model import DefaultModel

__all__ = ["DefaultModel"]
