"""Hyperparameter search. The only package that imports Optuna."""

from ipr_mlflow.tuning.stages import tune, tune_with_history

__all__ = ["tune", "tune_with_history"]
