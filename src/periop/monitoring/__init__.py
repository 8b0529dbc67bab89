"""A deployed model over time: its inputs, its risks and, once outcomes mature, its results."""
