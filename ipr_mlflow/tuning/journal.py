"""Where trials are kept between calls."""

import json
import os
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from ipr_mlflow.errors import InputError

RECORD = b'{"op_code":'
OPENING = RECORD + b"0,"  # the record with which every search begins


def open_study(storage: Any, name: str, pruner: optuna.pruners.BasePruner) -> optuna.Study:
    """The stored study of this name, or a new one.

    `load_if_exists` is not enough, since `MlflowStorage` makes a second study of the same name.
    """
    storage = open_storage(storage)
    if storage is not None:
        try:
            return optuna.load_study(study_name=name, storage=storage, pruner=pruner)
        except Exception as error:  # MlflowStorage raises a plain one
            if not (isinstance(error, KeyError) or "not found" in str(error)):
                raise
    return optuna.create_study(storage=storage, study_name=name, load_if_exists=True, pruner=pruner)


def open_storage(storage: Any) -> Any:
    """A path names a journal file; a database URL or an Optuna storage goes through as it is."""
    if not isinstance(storage, str | os.PathLike) or "://" in str(storage):
        return storage
    path = Path(storage)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = JournalFileOpenLock(str(path), grace_period=10)
    backend = JournalFileBackend(str(path), lock)
    lock.acquire()
    try:
        _cut_torn_end(path)
    finally:
        lock.release()
    return JournalStorage(backend)


def _cut_torn_end(path: Path) -> None:
    """A full disk leaves half a record, which Optuna can neither read nor write after."""
    lines = path.read_bytes().splitlines(keepends=True)
    torn = next((number for number, line in enumerate(lines) if not _is_whole(line)), None)
    if torn is None:
        return
    # Only attempts to open it again can follow a tear. Anything else is not ours to cut.
    first, *later = lines[torn:]
    is_ours = RECORD in first or RECORD.startswith(first)
    if not is_ours or not all(line.startswith(OPENING) for line in later):
        raise InputError(
            f"{path} is no Optuna journal, or its line {torn + 1} is damaged. Name another file, "
            "or for a database give its URL, such as sqlite:///trials.db."
        )
    os.truncate(path, sum(map(len, lines[:torn])))


def _is_whole(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and "op_code" in json.loads(line)
    except (TypeError, ValueError):
        return False
