"""Figures, tables and pages. Computes no statistics."""
