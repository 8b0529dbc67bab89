"""Steps that a model entry lists under `prepare:`, each fitted on training rows."""
