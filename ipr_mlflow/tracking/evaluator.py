"""The `ipr` evaluator for `mlflow.models.evaluate`.

MLflow loads this module for everyone's evaluations, so it imports little until it meets one of
our models.
"""

from pathlib import Path
from typing import Any

import mlflow
from mlflow.models import EvaluationArtifact, EvaluationResult
from mlflow.models.evaluation import ModelEvaluator

from ipr_mlflow.errors import InputError

OPTIONS = ("confidence_level", "tolerance", "min_precision", "show_rows")


class ReliabilityEvaluator(ModelEvaluator):
    """Its config takes the options of `evaluate`, with column names for `by`, `group`, `time` and
    `weight`. MLflow's own `sample_weights` count too.
    """

    name = "ipr"

    @classmethod
    def can_evaluate(cls, *, model_type: str | None, **_: Any) -> bool:
        return model_type == "regressor"

    def evaluate(
        self, *, model: Any, dataset: Any, run_id: str, evaluator_config: Any, **others: Any
    ) -> EvaluationResult | None:
        if "ipr" not in getattr(getattr(model, "metadata", None), "flavors", {}):
            return None
        from ipr_mlflow.tracking import records, runs
        from ipr_mlflow.tracking.registry import Stored

        X, config = dataset.features_data, evaluator_config or {}
        roles = {"by": "by", "groups": "group", "time": "time", "sample_weight": "weight"}
        columns = {role: _column(X, config[key]) for role, key in roles.items() if key in config}
        columns.setdefault("sample_weight", config.get("sample_weights"))
        options = {key: config[key] for key in OPTIONS if key in config}
        described = model.metadata
        stored = Stored(_estimator(model), f"model {described.model_uuid}", described.model_id)
        rows = stored.model.labelled(X, dataset.labels_data, **columns)
        records.tag_test_rows(rows, dataset.name)
        metrics, _ = records.log_evaluation(run_id, stored, rows, dataset.name, options)
        # No model id: MLflow itself logs the returned metrics against the model.
        known_as = runs.Dataset(dataset.name, dataset.digest or dataset.hash)
        metrics = runs.log_metrics(run_id, metrics, dataset=known_as)
        report = ReportArtifact(mlflow.get_artifact_uri(records.REPORT))
        return EvaluationResult(metrics, {"report": report})


def _estimator(pyfunc: Any) -> Any:
    """With an `env_manager`, MLflow passes the client of a server, which has only predictions.

    Judging takes whole distributions, so the model is then loaded here.
    """
    from ipr_mlflow.tracking.flavor import load_model
    from ipr_mlflow.tracking.uris import uri_of_loaded

    if not hasattr(pyfunc, "env_manager"):
        return pyfunc.get_raw_model()
    if not (uri := uri_of_loaded(pyfunc)):
        raise InputError(
            "With an env_manager, MLflow does not tell the evaluator which folder the model is in. "
            "Log the model, or pass env_manager='local'."
        )
    return load_model(uri)


class ReportArtifact(EvaluationArtifact):
    def _load_content_from_file(self, local_artifact_path: str) -> str:
        return Path(local_artifact_path).read_text(encoding="utf-8")

    def _save(self, output_artifact_path: str) -> None:
        Path(output_artifact_path).write_text(self.content, encoding="utf-8")


def _column(X: Any, name: str) -> Any:
    if name not in getattr(X, "columns", ()):
        raise InputError(f"evaluator_config names the column {name!r}, which the data lack.")
    return X[name]
