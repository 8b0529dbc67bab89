"""Long tables, divided into sets of whole patients that fit in memory."""
