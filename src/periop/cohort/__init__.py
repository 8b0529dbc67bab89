"""Who is predicted for, at which moment, and the cut in time."""
