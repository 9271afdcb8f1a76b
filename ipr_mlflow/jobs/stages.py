"""Show which stage a job is in, and how far: a bar on a terminal, and lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ipr_mlflow.core import progress

QUIET_SECONDS = 15  # between two lines about one stage

log = logging.getLogger(__name__)


@contextmanager
def stage(name: str) -> Iterator[None]:
    shown = _Bar(name) if sys.stderr.isatty() else _Lines(name)
    try:
        with progress.listening(shown.advance):
            yield
    finally:
        shown.close()


class _Bar:
    def __init__(self, name: str) -> None:
        self.name = name
        self.bar = tqdm(desc=name, bar_format="{desc}", leave=False)

    def advance(self, what: str, done: int, total: int | None) -> None:
        self.bar.n, self.bar.total = done, total
        self.bar.bar_format = "{desc} |{bar:20}| {elapsed}" if total else "{desc} {elapsed}"
        self.bar.set_description_str(_how_far(self.name, what, done, total))

    def close(self) -> None:
        self.bar.close()


class _Lines:
    def __init__(self, name: str) -> None:
        self.name, self.last_line = name, time.monotonic()
        log.info("%s", name)

    def advance(self, what: str, done: int, total: int | None) -> None:
        if time.monotonic() - self.last_line >= QUIET_SECONDS:
            self.last_line = time.monotonic()
            log.info("%s", _how_far(self.name, what, done, total))

    def close(self) -> None:
        pass


def _how_far(name: str, what: str, done: int, total: int | None) -> str:
    return f"{name}: {done} of {total} {what}" if total else f"{name}: {done} {what}"
