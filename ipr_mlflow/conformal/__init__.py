"""From a method's estimates to calibrated distributions, and their updating as labels arrive."""
