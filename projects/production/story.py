"""Reliability for a model that is in production already, from attaching to retraining."""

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
from projects.production import year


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


def rows(chosen):
    return {"X": X[chosen], "y": y[chosen], "time": day[chosen], "source": "bike"}


CHAMPION = "models:/bike@champion"
bike = load_dataset("bike")
X, y, day = bike.X, bike.y, bike.column("dteday")
# Whole days of 2011 go to one part each, since the hours of a day err together.
part = np.random.default_rng(0).choice(4, day.nunique(), p=[0.4, 0.3, 0.15, 0.15])
old, labelled, fresh, incoming = (
    (day < "2012") & (part[day.factorize()[0]] == number) for number in range(4)
)
# In 2012 demand is far higher.
winter, spring = day.between("2012-01-01", "2012-02-29"), day.between("2012-03-01", "2012-03-31")

with mlflow.start_run():
    with step("register a plain model"):
        plain = XGBRegressor(random_state=0).fit(X[old], y[old])
        signature = mlflow.models.infer_signature(X[old], plain.predict(X[old]))
        requirements = mlflow.xgboost.get_default_pip_requirements()
        logged = mlflow.xgboost.log_model(
            plain, name="plain", signature=signature, pip_requirements=requirements
        )
        source = f"models:/bike/{mlflow.register_model(logged.model_uri, 'bike').version}"

    settings = {"confidence_level": 0.9, "random_state": 0}
    with step("attach"):
        own = {"outcome_data": (X[old], y[old]), "register": "bike", "source": "bike"}
        attached = show(
            ipr_mlflow.attach(
                source, X[labelled], y[labelled], groups=day[labelled], **own, **settings
            )
        )

    with step("evaluate"):
        evaluated = show(ipr_mlflow.evaluate(attached.model_uri, by=X.hr[fresh], **rows(fresh)))
    mlflow.log_metrics(evaluated.metrics)

    with step("promote"):
        if not show(ipr_mlflow.promote("bike", attached.version, **rows(fresh))).promoted:
            sys.exit("The new version was refused, so there is nothing to serve.")

    print("\n== serve", flush=True)
    print(ask_server(CHAMPION, X[incoming].head(1)))

    with step("monitor"):
        show(ipr_mlflow.monitor(CHAMPION, **rows(incoming), period="Q"))

    with step("a drift, before its labels"):
        show(ipr_mlflow.monitor(CHAMPION, X[winter], source="bike"))

    with step("an alarm"):
        show(ipr_mlflow.monitor(CHAMPION, **rows(winter), period="W", fail_if="alarm>0"))

    with step("update"):
        show(ipr_mlflow.update(CHAMPION, **rows(winter), promote=True))

    with step("update again"):
        show(ipr_mlflow.update(CHAMPION, **rows(winter | spring), promote=True))

    # Updates mend the intervals. Only retraining mends the predictions.
    with step("retrain"):
        model = ipr_mlflow.ReliabilityRegressor(**settings)
        weekly = {"n_trials": 0, "refit": True, "register": "bike", "promote": True}
        show(ipr_mlflow.train(model, **rows(day < "2012-04-01"), **weekly))

    # `bike` has no broken feed and no regions, so the nightly loop gets a simulated year.
    year.run()
