"""The report's sections, each a list of blocks."""
