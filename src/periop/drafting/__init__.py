"""A first study for data that periop has not seen before."""
