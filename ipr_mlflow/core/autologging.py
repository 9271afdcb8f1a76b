"""Keep MLflow's autologging from taking each inner fit for a model of the user's."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

# MLflow has one switch for the process, and leaving any block turns it back on. So only the
# first block to open and the last to close may touch it.
_switch, _lock = ExitStack(), Lock()
_open_blocks = 0


@contextmanager
def no_autologging() -> Iterator[None]:
    """Nothing fitted inside is autologged. Also a decorator. It never imports MLflow."""
    global _open_blocks
    with _lock:
        autologging = sys.modules.get("mlflow.utils.autologging_utils")
        if autologging and not getattr(autologging, "_AUTOLOGGING_GLOBALLY_DISABLED", False):
            _switch.enter_context(autologging.disable_autologging())
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _switch.close()
