"""A hospital's files and databases, read into typed canonical tables."""
