"""Risk models, all scikit-learn estimators."""
