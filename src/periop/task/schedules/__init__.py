"""When predictions are made."""
