"""The time of the default model, beside that of release 0.3 and of a trivial pyfunc.

Ratios are within this one run. Run it on a quiet machine, without OMP_NUM_THREADS.
"""

import argparse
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
from releases import HELP, fresh_process, run
from sklearn.datasets import make_friedman1

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.data import load_dataset


def seconds(work, repeats=1):
    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def synthetic(n_rows, n_columns=20):
    X, y = make_friedman1(n_rows, n_columns, random_state=0)
    return pd.DataFrame(X), y + np.random.default_rng(0).normal(0, 0.5 + 2 * X[:, 0])


def warm_up():
    """So that imports are no part of a fit's time."""
    ReliabilityRegressor(cv=2, random_state=0).fit(*synthetic(100))


def timed_fit(n_rows, n_columns=20):
    """The seconds that a fit takes, its CPU seconds, and this process's peak memory in GB."""
    table, started = synthetic(n_rows, n_columns), time.process_time()
    taken = seconds(lambda: ReliabilityRegressor(random_state=0).fit(*table))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 1e9 if sys.platform == "darwin" else 1e9 / 1024
    return taken, time.process_time() - started, peak


def warm_fit(release, *size):
    with fresh_process(release) as process:
        process.apply(warm_up)
        return process.apply(timed_fit, size)


def fitting(release):
    for n_rows in (1_500, 50_000):
        (ours, our_cpu, _), (theirs, their_cpu, _) = (warm_fit(r, n_rows) for r in (None, release))
        print(
            f"Fitting {n_rows:,} × 20: {ours:.1f} s, {ours / theirs:.2f} times the release's "
            f"({our_cpu / their_cpu:.2f} times its CPU time)",
            flush=True,
        )


def together(_):
    with fresh_process() as first, fresh_process() as second:
        first.apply(warm_up)
        second.apply(warm_up)
        alone = first.apply(timed_fit, [1_500])[0]
        both = [process.apply_async(timed_fit, [1_500]) for process in (first, second)]
        slower = max(job.get()[0] for job in both)
    print(f"Two fits at once: {slower:.1f} s, {slower / alone:.2f} times one alone", flush=True)


def columns(_):
    narrow, wide = (warm_fit(None, 2_000, n_columns)[0] for n_columns in (100, 500))
    print(f"Fitting 2,000 × 500: {wide:.0f} s, {wide / narrow:.1f} times 100 columns", flush=True)


def scaling(_):
    before = None
    for n_rows in (20_000, 200_000, 1_000_000):
        taken, _, peak = warm_fit(None, n_rows)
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


def fit_and_save(name, folder):
    """Returns the seconds and the CPU seconds that the model takes for 100,000 rows."""
    data = load_dataset(name)
    model = ReliabilityRegressor(random_state=0).fit(data.X, data.y)
    save_model(model, folder)
    many, started = data.X.sample(100_000, replace=True, random_state=0), time.process_time()
    taken = seconds(lambda: model.predict_reliability(many), 4)
    return np.array([taken, (time.process_time() - started) / 4])


def serving(name, release):
    row = load_dataset(name).X.head(1)
    with TemporaryDirectory() as scratch:
        ours, theirs, bare, typed = (f"{scratch}/{k}" for k in ("ours", "theirs", "bare", "typed"))
        batch = run(None, fit_and_save, name, ours)
        ratio = batch / run(release, fit_and_save, name, theirs)
        print(
            f"{name}: 100,000 rows take {batch[0]:.2f} s, {ratio[0]:.2f} times the release's "
            f"({ratio[1]:.2f} times its CPU time)"
        )
        size = sum(file.stat().st_size for file in Path(ours).rglob("*")) / 1e6
        for folder, signature in (bare, False), (typed, mlflow.models.Model.load(ours).signature):
            mlflow.pyfunc.save_model(
                folder, python_model=Trivial(), signature=signature, pip_requirements=[]
            )
        first, *others = first_answers([ours, theirs, bare], row)
        print(
            f"{name}: a first answer takes {first:.1f} s, {first / others[0]:.2f} times the "
            f"release's and {first / others[1]:.2f} times a trivial one"
        )
        print(f"{name}: the saved model has {size:.1f} MB")
        times = latencies([ours, theirs, bare, typed], row)
    kinds = ["ours", "the release", "a trivial pyfunc", "that with our signature"]
    table = 1000 * pd.DataFrame(np.transpose(times), kinds, ["ms", "ms of the server's CPU"])
    table["÷ trivial"] = table.ms / table.ms["a trivial pyfunc"]
    print(f"{name}: one row over REST\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fitting, together, columns)}
    parts |= {name: partial(serving, name) for name in ("bike", "news")} | {"scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help=HELP)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.release)
