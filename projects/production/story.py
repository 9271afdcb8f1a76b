"""Reliability for a model that is in production already, from attaching to monitoring."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import mlflow
import numpy as np
import requests
from urllib3.util import Retry
from xgboost import XGBRegressor

import ipr_mlflow
from ipr_mlflow.data import load_dataset


@contextmanager
def step(name):
    print(f"\n== {name}", flush=True)
    with mlflow.start_run(run_name=name, nested=True):
        yield


def show(result):
    print("\n".join(result.summary), flush=True)
    return result


def ask_server(model_uri, rows):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local"]
    patient = requests.adapters.HTTPAdapter(max_retries=Retry(120, backoff_factor=1, backoff_max=1))
    with subprocess.Popen([*command, "-m", model_uri, "-p", str(port)]) as server:
        try:
            request = {"dataframe_records": rows.to_dict("records")}
            (session := requests.Session()).mount("http://", patient)
            return session.post(f"http://127.0.0.1:{port}/invocations", json=request).json()
        finally:
            server.terminate()


bike = load_dataset("bike")
X, y, day = bike.X, bike.y, bike.column("dteday")
# Whole days go to one part each, since the hours of a day err together.
part = np.random.default_rng(0).choice(4, day.nunique(), p=[0.4, 0.3, 0.15, 0.15])[
    day.factorize()[0]
]
old, labelled, fresh, incoming = (part == number for number in range(4))

with mlflow.start_run():
    with step("register a plain model"):
        plain = XGBRegressor(random_state=0).fit(X[old], y[old])
        signature = mlflow.models.infer_signature(X[old], plain.predict(X[old]))
        requirements = mlflow.xgboost.get_default_pip_requirements()
        logged = mlflow.xgboost.log_model(
            plain, name="plain", signature=signature, pip_requirements=requirements
        )
        source = f"models:/bike/{mlflow.register_model(logged.model_uri, 'bike').version}"

    with step("attach"):
        attached = show(
            ipr_mlflow.attach(
                source,
                X[labelled],
                y[labelled],
                groups=day[labelled],
                outcome_data=(X[old], y[old]),
                confidence_level=0.9,
                random_state=0,
                register="bike",
                source="bike",
            )
        )

    judging = {"X": X[fresh], "y": y[fresh], "time": day[fresh], "source": "bike"}
    with step("evaluate"):
        evaluated = show(ipr_mlflow.evaluate(attached.model_uri, by=X.hr[fresh], **judging))
    mlflow.log_metrics(evaluated.metrics)

    with step("promote"):
        if not show(ipr_mlflow.promote("bike", attached.version, **judging)).promoted:
            sys.exit("The new version was refused, so there is nothing to serve.")

    print("\n== serve", flush=True)
    print(ask_server("models:/bike@champion", X[incoming].head(1)))

    with step("monitor"):
        show(ipr_mlflow.monitor("models:/bike@champion", X[incoming], time=day[incoming]))
