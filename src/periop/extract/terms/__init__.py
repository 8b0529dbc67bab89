"""What columns, tests, signals, drugs and events mean, held as data."""
