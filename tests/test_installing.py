"""Fresh environments, built from what is committed. Each needs minutes and a package index."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
import requests

from ipr_mlflow import ReliabilityRegressor, save_model
from tests.samples import ROOT, assert_same, flats, free_port, records, running, served, wait_for

pytestmark = pytest.mark.slow
QUICK = ["diabetes", "--trials", "1", "--json"]


def call(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def environment(folder, *requirements):
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "-q", *requirements)
    return folder / "bin"


@pytest.fixture
def git_url(tmp_path):
    call("git", "clone", "-q", "--bare", ROOT, tmp_path / "ipr.git")
    port = free_port()

    def listens():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    options = ["--export-all", "--listen=127.0.0.1", f"--port={port}", f"--base-path={tmp_path}"]
    with running("git", "daemon", *options) as daemon:
        wait_for(listens, daemon)
        yield f"git://127.0.0.1:{port}/ipr.git"


def test_a_wheel_and_a_git_install_train_outside_the_checkout(store, git_url, tmp_path):
    call("git", "clone", "-q", git_url, "clone")
    call(sys.executable, "-m", "build", "--wheel", "clone", "--outdir", "dist")
    programs = environment(tmp_path / "venv", *tmp_path.glob("dist/*.whl"))
    from_wheel = json.loads(call(programs / "ipr-mlflow", "train", *QUICK))
    call(programs / "pip", "install", "-q", "--force-reinstall", "--no-deps", f"git+{git_url}")
    from_git = json.loads(call(programs / "ipr-mlflow", "train", *QUICK))
    assert from_wheel["metrics"] == from_git["metrics"]
    assert from_git["metrics"]["picp"] > 0.85


@pytest.mark.parametrize("manager", ["local", "conda"])
def test_mlflow_runs_the_project_from_a_git_url(store, git_url, manager):
    if manager == "conda" and not (shutil.which("conda") or os.getenv("MLFLOW_CONDA_HOME")):
        pytest.skip("needs conda on the PATH, or MLFLOW_CONDA_HOME")
    call("mlflow", "run", git_url, "--version", "main", "--env-manager", manager, "-P", "trials=1")
    [run] = store.search_runs(["0"])
    assert run.data.metrics["reliability_corr"] > 0.2


def test_a_model_serves_from_its_own_requirements_alone(tmp_path):
    model, (X, _) = ReliabilityRegressor(random_state=0).fit(*flats()), flats(20, seed=1)
    save_model(model, tmp_path / "model")
    programs = environment(tmp_path / "venv", "-r", tmp_path / "model/requirements.txt")
    assert "ipr" not in call(programs / "pip", "list")
    only_these = os.environ | {"PATH": f"{programs}{os.pathsep}{os.defpath}"}
    with served("model", programs / "mlflow", cwd=tmp_path, env=only_these) as address:
        reply = requests.post(f"{address}/invocations", json={"dataframe_records": records(X)})
    assert_same(pd.DataFrame(reply.json()["predictions"]), model.predict_reliability(X))
