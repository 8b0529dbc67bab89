"""What happened after the moment."""
