"""What a report says of a yes-or-no outcome."""
