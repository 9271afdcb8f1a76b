"""Ctrl-C stops a fit, even where a library would swallow it and carry on half-trained."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MLP_INTERRUPTED = "Training interrupted by user"


@contextmanager
def interruptible() -> Iterator[None]:
    """MLPRegressor turns Ctrl-C into a warning, and XGBoost loses it in its callbacks from C."""
    with warnings.catch_warnings(), raising_lost_interrupts():
        warnings.filterwarnings("error", MLP_INTERRUPTED)
        try:
            yield
        except UserWarning as warning:
            if str(warning).startswith(MLP_INTERRUPTED):
                raise KeyboardInterrupt from None
            raise


@contextmanager
def raising_lost_interrupts() -> Iterator[None]:
    """Python cannot raise out of a callback from C or a finaliser, so raise on leaving instead."""
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    previous, lost = sys.unraisablehook, threading.Event()

    def notice(unraisable: Any) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            lost.set()
        else:
            previous(unraisable)

    sys.unraisablehook = notice
    try:
        yield
    finally:
        sys.unraisablehook = previous
        if lost.is_set():
            raise KeyboardInterrupt from None
