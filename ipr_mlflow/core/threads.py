"""Keep threads that have too little to do from spinning on cores that others need."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

FEW_ROWS = 200


def one_blas_thread(n_rows: int) -> AbstractContextManager[None]:
    """After each product, BLAS's threads spin for longer than our narrow matrices kept them busy.

    For a few rows it starts none.
    """
    return _one_thread(_libraries("blas") if n_rows > FEW_ROWS else [])


def openmp_threads_for(n_rows: int) -> AbstractContextManager[None]:
    """One for a few rows: XGBoost's others would spin for longer than a whole request takes."""
    return _one_thread([] if n_rows > FEW_ROWS else _libraries("openmp"))


@contextmanager
def _one_thread(libraries: list[LibController]) -> Iterator[None]:
    """So that blocks may overlap, only one that changed the setting restores it."""
    before = {library: count for library in libraries if (count := library.num_threads) != 1}
    for library in before:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in before.items():
            library.set_num_threads(count)


@cache
def _libraries(kind: str) -> list[LibController]:
    return ThreadpoolController().select(user_api=kind).lib_controllers
