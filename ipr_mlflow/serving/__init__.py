"""The pyfunc that answers requests, and the MLflow model that one is attached to."""
