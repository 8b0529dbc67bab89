"""What was known by the moment."""
