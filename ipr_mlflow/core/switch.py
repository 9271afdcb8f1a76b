"""A setting of the whole process, for blocks of code that may overlap."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock
from typing import Any


class Switch:
    """The first block to open turns it on and the last to close turns it off, in any thread.

    If each block restored the setting by itself, the first to close would end it for all.
    """

    def __init__(self, turned_on: Callable[[], AbstractContextManager[Any]]) -> None:
        self._turned_on, self._stack = turned_on, ExitStack()
        self._lock, self._open_blocks = Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._open_blocks:
                self._stack.enter_context(self._turned_on())
            self._open_blocks += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_blocks -= 1
                if not self._open_blocks:
                    self._stack.close()
