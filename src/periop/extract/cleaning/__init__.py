"""Each value is checked against what its column means, whichever way it arrived."""
