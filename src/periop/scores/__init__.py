"""Published risk scores, as functions and as comparators."""
