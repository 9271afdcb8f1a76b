"""Columns, features, folds, calibration and metrics: the parts that every method shares."""
