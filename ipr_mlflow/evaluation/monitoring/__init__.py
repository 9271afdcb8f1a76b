"""Watching a model on new rows: periods, the alarm, moved columns and conditions."""
