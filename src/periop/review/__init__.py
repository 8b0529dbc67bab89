"""The private page on which a clinician looks over the data, and how problems are shown."""
