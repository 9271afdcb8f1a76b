"""Everything that talks to MLflow: the flavor, runs, the evaluator and the registry."""
