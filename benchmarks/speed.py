"""How fitting scales, and what reliability adds to prediction. Ratios are within this one run."""

import argparse
import multiprocessing
import resource
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import numpy as np
import pandas as pd
import psutil
import requests
from sklearn.datasets import make_friedman1

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.data import load_dataset


def seconds(work, repeats=1):
    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def fit_synthetic(n_rows):
    """The seconds that a fit takes, and this process's peak memory in GB."""
    X, y = make_friedman1(n_rows, 20, random_state=0)
    y += np.random.default_rng(0).normal(0, 0.5 + 2 * X[:, 0])
    taken = seconds(lambda: ReliabilityRegressor(random_state=0).fit(pd.DataFrame(X), y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def scaling():
    before = None
    for n_rows in (20_000, 200_000, 1_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            taken, peak = fresh.apply(fit_synthetic, [n_rows])
        growth = f", {taken / before:.1f} times the last" if before else ""
        print(f"Fitting {n_rows:,} × 20: {taken:.0f} s{growth}, peak {peak:.2f} GB", flush=True)
        before = taken


class Trivial(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return np.zeros(len(model_input))


@contextmanager
def served(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "-m", folder, "-p", str(port)], **quiet) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/ping")
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/invocations", psutil.Process(server.pid)
        finally:
            server.terminate()


def cpu_seconds(server):
    return sum(sum(each.cpu_times()[:2]) for each in [server, *server.children(recursive=True)])


def latencies(folders, row):
    """For a one-row request to each model, asked in turn: median seconds, and the server's CPU's.

    The second hardly depends on the machine's load, but leaves out the client's part.
    """
    body = {"dataframe_records": row.to_dict("records")}
    with ExitStack() as servers:
        urls, processes = zip(*map(servers.enter_context, map(served, folders)), strict=True)
        for url in urls:
            requests.post(url, json=body)
        before = np.array([*map(cpu_seconds, processes)])
        rounds = [
            [seconds(lambda u=url: requests.post(u, json=body).raise_for_status()) for url in urls]
            for _ in range(300)
        ]
        cpu = (np.array([*map(cpu_seconds, processes)]) - before) / len(rounds)
    return [*map(statistics.median, zip(*rounds, strict=True))], cpu


def first_answers(folders, row):
    """The least seconds that a fresh process takes to load each model and answer one row."""
    script = (
        "import sys, mlflow, pandas;"
        f"mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({row.to_dict('list')}))"
    )
    commands = [[sys.executable, "-W", "ignore", "-c", script, folder] for folder in folders]
    rounds = [[seconds(partial(subprocess.check_call, c)) for c in commands] for _ in range(4)]
    return map(min, zip(*rounds, strict=True))


def serving(name):
    data = load_dataset(name)
    model = ReliabilityRegressor(random_state=0).fit(data.X, data.y)
    many = data.X.sample(100_000, replace=True, random_state=0)
    features = model.fitted_.reader.read(many)[0].features
    own = seconds(lambda: model.outcome_.estimator.predict(features), 6)
    ours = seconds(lambda: model.predict_reliability(many), 6)
    print(f"{name}: 100,000 rows take {ours:.2f} s, {ours / own:.1f} times XGBoost's own predict")

    with TemporaryDirectory() as scratch:
        folders = [f"{scratch}/{kind}" for kind in ("ours", "bare", "typed")]
        save_model(model, folders[0])
        size = sum(file.stat().st_size for file in Path(folders[0]).rglob("*")) / 1e6
        typed = mlflow.models.Model.load(folders[0]).signature
        for folder, signature in zip(folders[1:], [False, typed], strict=True):
            mlflow.pyfunc.save_model(
                folder, python_model=Trivial(), signature=signature, pip_requirements=[]
            )
        (ours, bare, typed), cpu = latencies(folders, data.X.head(1))
        started, trivial = first_answers(folders[:2], data.X.head(1))
    print(
        f"{name}: a first answer takes {started:.1f} s, {started / trivial:.2f} times a trivial one"
    )
    print(
        f"{name}: a request takes {1000 * cpu[0]:.1f} ms of the server's CPU, against "
        f"{1000 * cpu[1]:.1f} for a trivial pyfunc and {1000 * cpu[2]:.1f} with our signature"
    )
    print(
        f"{name}: one row over REST takes {1000 * ours:.1f} ms, {ours / bare:.2f} times a trivial "
        f"pyfunc ({ours / typed:.2f} times one with our signature). The model has {size:.1f} MB.",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["bike", "news", "scaling"])
    for part in parser.parse_args().parts:
        scaling() if part == "scaling" else serving(part)
