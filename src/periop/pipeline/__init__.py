"""The saved model, and predictions from it."""
