"""Judging a model on one test set: metrics with their intervals, bins and segments."""
