"""Models that earlier releases saved must load with the same answers. Never regenerate them.

To add the fixtures of a new format: python -m tests.tracking.test_saved_models
"""

import contextlib
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ipr_mlflow import ReliabilityRegressor, load_model, save_model
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.serving.source import SourceModel
from ipr_mlflow.storage import FORMAT_VERSION
from tests.samples import assert_same, flats

SAVED = Path(__file__).parent / "saved"


def answers(model, X):
    return model.predict_reliability(X, 0.8, tolerance=10)


@pytest.mark.parametrize(
    "archive", sorted(SAVED.glob("*/*.zip")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_gives_the_answers_that_it_gave(archive, tmp_path):
    if "mlp" in archive.stem:
        pytest.importorskip("torch")
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(tmp_path)
    X, expected = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("rows", "answers"))
    model, note = load_model(tmp_path), tmp_path / "tolerance.txt"
    tolerance = float(note.read_text()) if note.exists() else 10
    assert_same(model.predict_reliability(X, 0.8, tolerance), expected, rtol=1e-5)
    if (tmp_path / "seen.parquet").exists():
        seen = pd.read_parquet(tmp_path / "seen.parquet")
        assert len(seen)
        assert model.has_seen(seen, seen.target).all()
        assert not model.has_seen(seen, seen.target + 0.1).any()


def test_the_current_format_has_fixtures():
    assert list((SAVED / f"format_{FORMAT_VERSION}").glob("*.zip"))


def kinds(scratch):
    X, y = flats(120)
    numbers = X[["area"]]
    plain = LinearRegression().fit(*(lambda X, y: (X[["area"]], y))(*flats(seed=2)))
    mlflow.sklearn.save_model(plain, scratch / "plain", pip_requirements=[])
    few = {"n_estimators": 5}
    small = {"hidden_layer_sizes": 4}
    yield "xgb_auto", X, y, {"outcome_params": few, "calibrate_by": "lift", "bounds": (0, None)}
    yield "knn_svr", X, y, {"outcome": "knn", "reliability": "svr", "error_scale": "relative"}
    yield (
        "rf_nn",
        X,
        y,
        {"outcome": "rf", "reliability": "nn", "outcome_params": few, "reliability_params": small},
    )
    yield "rt_constant", X, y, {"outcome": "rt", "reliability": "constant", "log_target": True}
    for heuristic in ("var_bag", "mse_ae", "sav"):
        yield f"lr_{heuristic}", X, y, {"outcome": "lr", "reliability": heuristic}
    for network in ("mlp_bayes", "mlp_bootstrap"):
        yield network, numbers, y, {"outcome": network, "reliability": "variance"}
    yield "logged", numbers, y / 4, {"outcome": LoggedPredictions("area"), "reliability": "lr"}
    source = FrozenEstimator(SourceModel("models:/plain/1", "plain"))
    yield "attached", numbers, y, {"outcome": source, "reliability": "lr"}
    pickled = make_pipeline(FunctionTransformer(abs), LinearRegression())
    yield "pickled", numbers, y, {"outcome": pickled, "reliability": "lr"}


if __name__ == "__main__":
    (destination := SAVED / f"format_{FORMAT_VERSION}").mkdir(parents=True)
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, X, y, settings in kinds(Path()):
            model = ReliabilityRegressor(cv=2, random_state=0, **settings).fit(X, y)
            save_model(model, name, allow_pickle=name == "pickled")
            shutil.rmtree(Path(name, "code"))  # the point is to load it with today's code
            (rows := flats(20, seed=1)[0][list(X)]).to_parquet(Path(name, "rows.parquet"))
            answers(model, rows).to_parquet(Path(name, "answers.parquet"))
            shutil.make_archive(str(destination / name), "zip", name)
