import subprocess
import sys
from types import SimpleNamespace

import mlflow
import pytest
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.exceptions import MlflowException
from mlflow.models import MetricThreshold, Model
from sklearn.linear_model import LinearRegression

from ipr_mlflow import ReliabilityRegressor, log_model
from ipr_mlflow.tracking.evaluator import ReliabilityEvaluator
from tests.samples import coverage, flats, line


def test_it_logs_our_metrics_and_report_and_works_with_thresholds(store):
    model = ReliabilityRegressor("lr", random_state=0).fit(*flats())
    info, (X, y) = log_model(model), flats(seed=1)
    result = mlflow.models.evaluate(
        info.model_uri,
        X.join(y),
        targets="price",
        model_type="regressor",
        evaluators="ipr",
        evaluator_config={"confidence_level": 0.8, "by": "heating"},
    )
    assert result.metrics["picp"] == coverage(model.predict_reliability(X, 0.8), y)
    assert "heating" in result.artifacts["report"].content
    logged = {metric.key: metric.value for metric in store.get_logged_model(info.model_id).metrics}
    assert logged == result.metrics

    def validate(threshold):
        limit = MetricThreshold(threshold=threshold, greater_is_better=True)
        mlflow.validate_evaluation_results({"picp": limit}, result)

    validate(0.7)
    with pytest.raises(MlflowException, match="picp"):
        validate(0.95)


def test_a_model_that_mlflow_serves_in_another_environment_is_judged_too(store):
    model = ReliabilityRegressor("lr", "constant", random_state=0).fit(*line())
    info, (X, y) = log_model(model), line(seed=1)
    served = mlflow.pyfunc._ServedPyFuncModel(
        Model.load(info.model_uri), SimpleNamespace(invoke=None), 0, "uv"
    )
    dataset = EvaluationDataset(X.join(y), targets="y")
    with mlflow.start_run() as run:
        result = ReliabilityEvaluator().evaluate(
            model=served, dataset=dataset, run_id=run.info.run_id, evaluator_config={}
        )
    assert result.metrics["picp"] == coverage(model.predict_reliability(X), y)


def test_other_models_are_evaluated_as_if_it_were_not_installed(store):
    X, y = line(50)
    plain = mlflow.sklearn.log_model(
        LinearRegression().fit(X, y),
        name="plain",
        pip_requirements=[],
        serialization_format="cloudpickle",
    )
    with_ours, without = (
        mlflow.models.evaluate(
            plain.model_uri, X.join(y), targets="y", model_type="regressor", evaluators=names
        )
        for names in (None, "default")
    )
    assert with_ours.metrics == without.metrics
    assert with_ours.artifacts.keys() == without.artifacts.keys()


def test_loading_the_plugin_imports_none_of_the_rest():
    code = "import sys, ipr_mlflow.tracking.evaluator; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.partition(".")[2] for name in modules if name.startswith("ipr_mlflow.")}
    assert ours == {"errors", "tracking", "tracking.evaluator", "version"}
