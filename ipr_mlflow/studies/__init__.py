"""Experiments that take tables and return tables. Nothing here knows MLflow."""
