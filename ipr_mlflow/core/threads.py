"""Use several cores by running whole jobs side by side, each on one thread.

The threads inside BLAS and XGBoost meet at the end of every small step, and spin while they wait.
On a machine that is shared or has a CPU quota, a fit then takes tens of times as long. Whole jobs
never wait for one another, and their answers do not depend on how many run at once.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import LibController, ThreadpoolController

from .progress import counted
from .switch import Switch

Result = TypeVar("Result")

FEW_ROWS = 200  # for which BLAS starts no threads
CHUNK_ROWS = 2_500


def usable_cores() -> int:
    """Within the process's affinity, a container's quota, and `OMP_NUM_THREADS` if that is set."""
    cores, allowed = joblib.cpu_count(), os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(allowed)), 1) if allowed.isdecimal() else cores


def side_by_side(
    work: Callable[[Any], Result], items: Sequence[Any], n_jobs: int | None, what: str
) -> list[Result]:
    """`work` for each item: in threads, or on the backend that `joblib.parallel_config` chose.

    `what` names the items in reports of progress.
    """
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or usable_cores()
    parallel = joblib.Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator")
    with one_blas_thread():  # worker threads may not change it; workers elsewhere do so themselves
        results = parallel(joblib.delayed(_on_one_thread)(work, item) for item in items)
        return [*counted(results, what, len(items))]


def in_chunks(work: Callable[[Any], Result], rows: Any) -> list[Result]:
    """`work` for each run of the rows, in this process: it is too brief to send to another."""
    if len(rows) <= CHUNK_ROWS:
        with one_blas_thread(len(rows)):
            return [work(rows)]
    n_chunks = math.ceil(len(rows) / CHUNK_ROWS)
    size = math.ceil(len(rows) / n_chunks)
    chunks = [rows[start : start + size] for start in range(0, len(rows), size)]
    with one_blas_thread(), ThreadPoolExecutor(min(usable_cores(), n_chunks)) as threads:
        return [*threads.map(work, chunks)]


@contextmanager
def one_blas_thread(n_rows: float = math.inf) -> Iterator[None]:
    """Also a decorator. Blocks may overlap, in one thread or in several."""
    with nullcontext() if n_rows <= FEW_ROWS else _one_blas_thread.held():
        yield


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """XGBoost reads its input on all threads, whatever its `nthread`, and those then spin.

    OpenMP keeps this setting for each calling thread, so blocks may overlap.
    """
    before = {library: library.num_threads for library in _openmp()}
    for library in before:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in before.items():
            library.set_num_threads(count)


def _on_one_thread(work: Callable[[Any], Result], item: Any) -> Result:
    with one_blas_thread():
        return work(item)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@cache
def _openmp() -> list[LibController]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


_one_blas_thread = Switch(lambda: _blas().limit(limits=1))  # BLAS has one setting for the process
