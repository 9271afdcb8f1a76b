"""Commands as real processes, which are stopped, cut off or run at once."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import mlflow
import pytest

from tests.samples import free_port, running, server, wait_for, without

COMMAND = [sys.executable, "-m", "ipr_mlflow"]
TRAIN = [
    "train",
    "friedman",
    "--reliability",
    "constant",
    "--trials",
    "8",
    "--register",
    "m",
    "--json",
]
QUICK = ["train", "diabetes", "--outcome", "lr", "--reliability", "lr", "--trials", "2"]


def journal():
    return "".join(file.read_text() for file in Path(".ipr/trials").glob("*.log"))


def finished_trials():
    return journal().count("datetime_complete")


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_stopping_keeps_the_finished_trials_and_the_same_command_resumes(stop, cli, store):
    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background shell would ignore them

    with running(*COMMAND, *TRAIN, preexec_fn=allow_interrupts) as process:
        wait_for(lambda: finished_trials() >= 2, process)
        process.send_signal(stop)
        assert process.wait() == (130 if stop == signal.SIGINT else -stop)
    assert 2 <= finished_trials() < 8
    assert not store.search_registered_models()
    result = cli(*TRAIN)
    stopped = "FAILED" if stop == signal.SIGINT else "KILLED"
    assert [run.info.status for run in store.search_runs(["0"])] == ["FINISHED", stopped]
    assert (
        finished_trials() == len(mlflow.load_table("tuning_trials.json", [result["run_id"]])) == 8
    )


def test_a_killed_study_resumes_without_redoing_cells_or_repeating_runs(cli, store):
    study = "compare friedman --outcomes xgb --methods rt,mse --repeats 6 --trials 0 --n-jobs 1"

    def cells():
        return {file: file.stat().st_mtime_ns for file in Path(".ipr/cells").rglob("*.json")}

    with running(*COMMAND, *study.split()) as process:
        wait_for(cells, process)
    before = cells()
    cli(*study.split())
    assert len(before) < len(cells()) == 6
    assert before.items() <= cells().items()
    assert [run.info.status for run in store.search_runs(["0"])] == 3 * ["FINISHED"]


def test_two_commands_at_once_on_a_new_store_both_succeed(tmp_path):
    command = [*COMMAND, *QUICK, "--register", "m", "--experiment", "new", "--json"]
    environment = {k: v for k, v in os.environ.items() if not k.endswith(("_URI", "EXPERIMENT_ID"))}
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE}
    with running(*command, **options) as first, running(*command, **options) as second:
        results = [json.loads(process.communicate()[0]) for process in (first, second)]
    assert {result["version"] for result in results} == {"1", "2"}


@pytest.mark.slow
def test_a_tracking_outage_during_tuning_loses_no_trial(store):
    port, database = free_port(), mlflow.get_tracking_uri()
    tracking = ["mlflow", "server", "--backend-store-uri", database, "--workers", "1"]
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    }
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    with ExitStack() as outer:
        with server(*tracking, port=port):
            process = outer.enter_context(running(*COMMAND, *TRAIN, **options))
            wait_for(finished_trials, process)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == 3
    before = journal()
    with server(*tracking, port=port):
        assert json.loads(subprocess.check_output([*COMMAND, *TRAIN], **options))["version"] == "1"
    assert [run.info.status for run in store.search_runs(["0"])] == ["FINISHED", "KILLED"]
    assert finished_trials() == 8
    assert journal().count("datetime_complete") == before.count("datetime_complete")


@pytest.mark.slow
def test_without_torch_everything_else_works_and_networks_name_the_extra(store):
    hidden = without("torch") + "from ipr_mlflow.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", hidden, *QUICK], check=True)
    for words in ([*QUICK, "--outcome", "mlp_ml"], ["coverage"]):
        refused = subprocess.run([sys.executable, "-c", hidden, *words], capture_output=True)
        assert refused.returncode == 2
        assert b"extra `networks`" in refused.stderr
