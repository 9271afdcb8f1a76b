from contextlib import ExitStack

from threadpoolctl import threadpool_info, threadpool_limits

from ipr_mlflow.core import threads


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blocks_that_overlap_leave_the_threads_as_they_were():
    threads._blas.cache_clear()
    first, second = ExitStack(), ExitStack()
    with threadpool_limits(2, "blas"):
        before = counts()
        for block in (first, second):
            block.enter_context(threads.one_blas_thread(10_000))
            assert counts() == {1}
        first.close()
        second.close()
        assert counts() == before
