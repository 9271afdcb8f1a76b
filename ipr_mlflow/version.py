"""The release. Stored trials and cells are keyed by it."""

__version__ = "0.4.0"
