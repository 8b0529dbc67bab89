"""What is predicted, for whom and when, and what was known by then."""
