"""What is read from a distribution: output columns, totals, the review rule and reasons."""
