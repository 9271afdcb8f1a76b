"""Judging a model on labels: once, over time, against a champion, and as a report."""
