"""Saved models at work: the API, the pages and the laboratory feed."""
