"""Keep NumPy's threads from taking cores that XGBoost's need."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

FEW_ROWS = 200  # up to which threads are not worth starting, nor their setting looking up


@contextmanager
def one_blas_thread(n_rows: int) -> Iterator[None]:
    """After each product, BLAS's threads spin for longer than our narrow matrices kept them busy.

    The setting is the process's. So that blocks may overlap, only one that changed it restores it.
    """
    libraries = _blas() if n_rows > FEW_ROWS else []
    before = {library: count for library in libraries if (count := library.num_threads) != 1}
    for library in before:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in before.items():
            library.set_num_threads(count)


@cache
def _blas() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
