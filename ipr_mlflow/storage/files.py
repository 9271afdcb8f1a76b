"""Checksums, by which a truncated or changed file is refused."""

import hashlib
from pathlib import Path

from ..errors import InputError


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_checked(folder: Path, name: str, expected: str) -> bytes:
    file = folder / name
    if not file.is_file() or checksum(content := file.read_bytes()) != expected:
        raise InputError(
            f"The model's file {name} is missing, truncated or changed: it does not match "
            "its checksum. Copy or download the model again."
        )
    return content
