"""Figures and the HTML report, drawn from result tables."""
