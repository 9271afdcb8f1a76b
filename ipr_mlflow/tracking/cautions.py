"""Keep a job's warnings for its run, report and card, whose readers never saw the terminal."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

MOST_SHOWN = 5

_kept: ContextVar[list[str] | None] = ContextVar("cautions", default=None)


@contextmanager
def collecting() -> Iterator[None]:
    """Keep each `UserWarning`, also one that the caller's filters hide. Blocks may be nested."""
    if _kept.get() is not None:
        yield
        return
    kept: list[str] = []
    filters, show = list(warnings.filters), warnings.showwarning

    def keep(message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
        if not issubclass(category, UserWarning):
            return show(message, category, filename, lineno)
        if str(message) in kept:
            return None
        module = _module_of(filename)
        if category is UserWarning and not module.startswith("mlflow."):
            kept.append(str(message))
        with warnings.catch_warnings():  # issue it again, as the caller wants it handled
            warnings.filters, warnings.showwarning = filters, show
            return warnings.warn_explicit(message, category, filename, lineno, module)

    token = _kept.set(kept)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = keep
            yield
    finally:
        _kept.reset(token)


def so_far() -> list[str]:
    return list(_kept.get() or [])


def lines(said: Iterable[str] = ()) -> list[str]:
    """The first warnings so far, but for those that are among the lines `said` already."""
    known = set(said)
    unsaid = [f"Warning: {text}" for text in so_far() if text not in known]
    if len(unsaid) <= MOST_SHOWN:
        return unsaid
    return [*unsaid[:MOST_SHOWN], f"The run's warnings.txt has {len(unsaid) - MOST_SHOWN} more."]


def _module_of(filename: str) -> str:
    """Filters name modules, but a warning that is being shown has only its file."""
    modules = sys.modules.copy().items()
    files = {getattr(module, "__dict__", {}).get("__file__"): name for name, module in modules}
    return files.get(filename, filename)
