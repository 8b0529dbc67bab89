"""Files and databases, read into tables whose values are not yet typed."""
