"""The estimator, and the fitted state that it owns."""
