"""What every package shares: saved parts, rows, argument checks and threads."""
