"""Folds run side by side on one thread each, and the answers do not depend on where."""

import threading
from contextlib import ExitStack

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.core import threads
from tests.samples import line


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def answers(outcome="auto", **options):
    X, y = line(200)
    model = ReliabilityRegressor(outcome, cv=2, random_state=0, **options).fit(X, y)
    return model.predict_reliability(X).to_numpy(float)


def test_blocks_that_overlap_leave_the_threads_as_they_were():
    with threads.one_blas_thread():
        first, second = ExitStack(), ExitStack()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        for block in (first, second):
            block.enter_context(threads.one_blas_thread())
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == before


def test_jobs_run_at_once_on_the_usable_cores_with_one_thread_each(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads.usable_cores() == 3
    all_here = threading.Barrier(3, timeout=60)

    def job(_):
        all_here.wait()
        return blas_threads()

    with threadpool_limits(2, "blas"):
        assert threads.side_by_side(job, range(3), None, "jobs") == [{1}] * 3


def test_chunks_come_back_whole_and_in_order(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    rows = np.arange(23_456)
    np.testing.assert_array_equal(np.concatenate(threads.in_chunks(np.copy, rows)), rows)


@pytest.mark.parametrize("outcome", ["auto", "xgb"])
def test_the_answers_do_not_depend_on_the_number_of_workers(outcome):
    np.testing.assert_array_equal(answers(outcome, n_jobs=1), answers(outcome, n_jobs=3))


@pytest.mark.slow
def test_the_same_fit_runs_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster),
        distributed.get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        on_cluster = answers()
    assert len(stream.data) >= 3  # two folds, and all rows
    np.testing.assert_array_equal(on_cluster, answers(n_jobs=1))


def test_openmp_gets_one_thread_and_then_its_own_number_again():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}

    threads._openmp.cache_clear()
    with threadpool_limits(2, "openmp"):
        with threads.one_openmp_thread():
            assert counts() == {1}
        assert counts() == {2}
