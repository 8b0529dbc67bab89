"""A synthetic hospital with known true risks."""
