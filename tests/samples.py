"""Data and helpers that tests in several folders share."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import requests

ROOT = Path(__file__).resolve().parents[1]
OUTPUTS = ["prediction", "expected_error", "reliability", "lower", "upper", "unfamiliar"]


def flats(n_rows=400, seed=0):
    """A table with every kind of column. The noise grows with `area`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": random.uniform(20, 120, n_rows).round(1),
            "rooms": random.integers(1, 6, n_rows),
            "floor": pd.Series(random.integers(0, 9, n_rows), dtype="Int64"),
            "zone": random.choice(["01234", "04100", "99000"], n_rows),
            "heating": pd.Categorical(random.choice(["gas", "oil", "None"], n_rows)),
            "lift": random.random(n_rows) < 0.5,
            "sold": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 360, n_rows), "D"),
        }
    )
    X.loc[random.random(n_rows) < 0.1, "floor"] = pd.NA
    X.loc[random.random(n_rows) < 0.1, "zone"] = np.nan
    mean = 100 + 3 * X.area + 40 * (X.zone == "01234") + 10 * X.lift
    return X, (mean + random.normal(0, X.area**2 / 400)).rename("price")


def line(n_rows=400, seed=0, *, even=False):
    """y = 3a + b, with noise that grows with `a` unless it is `even`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(n_rows, 3)), columns=list("abc"))
    return X, (3 * X.a + X.b + random.normal(0, 0.5 if even else 0.05 + X.a, n_rows)).rename("y")


def coverage(outputs, y):
    return np.mean((outputs.lower.to_numpy() <= np.asarray(y)) & (np.asarray(y) <= outputs.upper))


def assert_sound(outputs):
    assert np.isfinite(outputs.to_numpy(float)).all()
    assert (outputs.lower <= outputs.upper).all()
    assert (outputs.expected_error >= 0).all()
    assert outputs.reliability.between(0, 1).all()


def assert_same(first, second, rtol=1e-9):
    assert list(first) == list(second)
    np.testing.assert_allclose(first.to_numpy(float), second.to_numpy(float), rtol=rtol, atol=1e-12)


def records(X):
    return json.loads(X.to_json(orient="records", date_format="iso", double_precision=15))


def without(*modules):
    """The start of a script in which these modules are not installed."""
    return f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in {modules}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import importlib.util
find_spec = importlib.util.find_spec
importlib.util.find_spec = lambda name, *more: None if name in {modules} else find_spec(name, *more)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the process ended too early"
        assert time.monotonic() < deadline, "the process never got there"
        time.sleep(0.05)


@contextmanager
def running(*command, **options):
    """A process, which is killed with all its children at the end."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server(*command, port=None, **options):
    """The address of an MLflow server on loopback, once it answers."""
    port = port or free_port()

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health").ok

    with running(*command, "--host", "127.0.0.1", "--port", port, **options) as process:
        wait_for(answers, process)
        yield f"http://127.0.0.1:{port}"


def served(model_uri, mlflow="mlflow", **options):
    return server(mlflow, "models", "serve", "--env-manager", "local", "-m", model_uri, **options)


# Other ways to hold the rows of `flats`, none of which may change an answer.
RETYPINGS = {
    "as trained": lambda X: X,
    "floats for integers": lambda X: X.astype({"rooms": float, "floor": float}),
    "nullable types": lambda X: X.convert_dtypes(),
    "categories for text": lambda X: X.astype({"zone": "category", "heating": object}),
    "objects": lambda X: X.astype(object),
    "integers for flags": lambda X: X.astype({"lift": int}),
    "padded text": lambda X: X.assign(zone=X.zone + " "),
    "dates with a zone": lambda X: X.assign(sold=X.sold.dt.tz_localize("UTC")),
    "dates as text": lambda X: X.astype({"sold": str}),
    "reordered and extra columns": lambda X: X.iloc[:, ::-1].assign(note="x"),
    "a repeating index": lambda X: X.set_axis([0] * len(X)),
}
