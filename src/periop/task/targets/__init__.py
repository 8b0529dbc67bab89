"""The kinds of answer that a model can give."""
