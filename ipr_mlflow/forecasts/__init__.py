"""Forecasts: each series' history as it stood at a row's cutoff, and stage 2 pooled over it."""
