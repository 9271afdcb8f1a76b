import json
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Set before anything imports mlflow or a numerical library; servers and commands inherit them.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # saves each server six processes
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

SHARED = Path(__file__).resolve().parents[2] / "shared"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

if not find_spec("torch"):
    collect_ignore = [
        "networks",
        *(f"papers/test_{name}.py" for name in ("coverage", "opening_figure", "sampling")),
    ]


@pytest.fixture(scope="session", autouse=True)
def away_from_the_clone(tmp_path_factory):
    """Older MLflows leave an `mlruns` wherever they run, on which `make demo` would then fail."""
    with chdir(tmp_path_factory.mktemp("working")):
        yield


@pytest.fixture(autouse=True)
def seeded():
    """A model without a `random_state` draws its seed from numpy's global generator."""
    import numpy as np

    np.random.seed(0)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so each store starts as a copy of this one."""
    from mlflow import MlflowClient

    folder = tmp_path_factory.mktemp("template")
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    MlflowClient(uri, uri).search_registered_models()
    MlflowClient(uri, uri).search_experiments()
    return folder / "mlflow.db"


@pytest.fixture
def store(empty_database, tmp_path, monkeypatch):
    """A client of a real, empty MLflow store in the working folder, which commands use too."""
    import mlflow

    shutil.copy(empty_database, tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        database.execute("update experiments set artifact_location = ?", [str(tmp_path / "mlruns")])
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    mlflow.set_tracking_uri(uri)
    mlflow.set_experiment(experiment_id="0")
    yield mlflow.MlflowClient()
    assert mlflow.active_run() is None


@pytest.fixture
def cli(store, capsys):
    """Run a command in this process. Returns its JSON, or else all that it printed."""
    from ipr_mlflow.cli import main

    def run(*words, status=0):
        capsys.readouterr()
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert code == status, out + err
        assert "Traceback" not in err
        return json.loads(out) if "--json" in words else out + err

    return run
