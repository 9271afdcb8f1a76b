"""Tell whoever listens how far the work is. Unless a job listens, this does nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
# Called with what is counted, such as "folds", how many are done, and of how many if that is known.
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(what: str, done: int, total: int | None = None) -> None:
    if listener := _listener.get():
        listener(what, done, total)


def counted(items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    """The items, each of which is reported as done when it arrives."""
    report(what, 0, total)
    for done, item in enumerate(items, 1):
        report(what, done, total)
        yield item
