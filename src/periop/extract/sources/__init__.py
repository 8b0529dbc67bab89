"""Sources: SQL that turns another layout into the extract's tables."""

from periop.extract.sources.running import apply_source, source_files

__all__ = ["apply_source", "source_files"]
