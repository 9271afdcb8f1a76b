"""Keep a job's warnings for its run, report and card, whose readers never saw the terminal."""

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

MOST_SHOWN = 5

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


@dataclass
class _Kept:
    texts: list[str] = field(default_factory=list)
    with_cells: bool = False


_kept: ContextVar[_Kept | None] = ContextVar("cautions", default=None)


@contextmanager
def collecting(show: Callable[..., None] | None = None) -> Iterator[None]:
    """Keep each `UserWarning`, also one that the caller's filters hide. Blocks may be nested.

    `show` takes the place of `warnings.showwarning`. Replacing that hook is the only way both to
    keep a warning and to show it at once: `catch_warnings(record=True)` would hold it back until
    the job ends, which may be an hour too late.
    """
    if _kept.get() is not None:
        yield
        return
    kept: list[str] = []
    filters, show = list(warnings.filters), show or warnings.showwarning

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

    token = _kept.set(_Kept(kept))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = keep
            yield
    finally:
        _kept.reset(token)


def keep_cells() -> None:
    """The user has asked to see rows, so this job's warnings are kept word for word."""
    if kept := _kept.get():
        kept.with_cells = True


def so_far() -> list[str]:
    kept = _kept.get() or _Kept()
    return [text if kept.with_cells else without_cells(text) for text in kept.texts]


def without_cells(text: str) -> str:
    """A run has more readers than the data have. Warnings about a column may quote its cells."""
    if not (about := re.match(f"Column {_QUOTED}", text)):
        return text
    return about[0] + re.sub(_QUOTED, "'…'", text[about.end() :])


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
