"""Numbers, times, codes and words, however they are written."""
