from contextlib import ExitStack

import xgboost  # noqa: F401  # it loads OpenMP
from threadpoolctl import threadpool_info, threadpool_limits

from ipr_mlflow.core import threads


def counts(kind="blas"):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == kind}


def test_blocks_that_overlap_leave_the_threads_as_they_were():
    threads._libraries.cache_clear()
    first, second = ExitStack(), ExitStack()
    with threadpool_limits(2, "blas"):
        before = counts()
        for block in (first, second):
            block.enter_context(threads.one_blas_thread(10_000))
            assert counts() == {1}
        first.close()
        second.close()
        assert counts() == before


def test_only_a_few_rows_are_answered_on_one_openmp_thread():
    threads._libraries.cache_clear()
    with threadpool_limits(2, "openmp"):
        with threads.openmp_threads_for(1):
            assert counts("openmp") == {1}
        with threads.openmp_threads_for(10_000):
            assert counts("openmp") == {2}
