"""Sources: SQL that turns another layout into the extract's tables."""
