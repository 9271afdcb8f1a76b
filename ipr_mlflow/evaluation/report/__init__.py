"""Figures and the HTML report, drawn from result tables."""

REPORT = "report.html"  # among a run's artifacts
