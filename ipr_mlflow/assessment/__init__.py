"""Judging a model on labelled rows: bins, segments, ranges, the gate and monitoring."""
