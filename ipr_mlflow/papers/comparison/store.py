"""A study's finished cells on disk, one small file each, so that a second attempt resumes."""

import json
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

Records = dict[str, dict[str, Any]]  # by method


@dataclass(frozen=True)
class CellStore:
    folder: Path | None  # None keeps nothing

    def load(self, name: str) -> Records:
        """A cell's records. Failed ones and damaged files are left out, to be done again."""
        if self.folder is None:
            return {}
        try:
            stored = json.loads((self.folder / f"{name}.json").read_text())
        except (OSError, ValueError):
            return {}
        return {method: record for method, record in stored.items() if "error" not in record}

    def save(self, name: str, records: Records) -> None:
        """Replace the file whole or not at all. A full disk does not stop the study."""
        if self.folder is None:
            return
        file = self.folder / f"{name}.json"
        draft = file.with_suffix(f".{uuid4().hex}")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(records))
            draft.replace(file)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            warnings.warn(
                f"Cannot keep finished cells in {self.folder}: {error.strerror}. The study goes "
                "on, but would repeat them if it were stopped. Free some space, or pass --state.",
                stacklevel=1,
            )
