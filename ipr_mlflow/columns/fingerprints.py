"""Numbers that stand for cells and rows, the same however they are typed and in any library.

Saved models hold them, so the arithmetic is part of the format.
"""

from hashlib import blake2b

import numpy as np
import pandas as pd

from .schema import Column, Schema

_DROPPED_BITS = np.uint64(29)  # what a 64-bit float has more than a 32-bit one
_ONE = np.uint64(1)


def row_fingerprints(schema: Schema, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
    """One for each row of the model's columns, with its target."""
    return combine([*cell_fingerprints(schema, table), hash_numbers(target)])


def cell_fingerprints(schema: Schema, table: pd.DataFrame) -> list[np.ndarray]:
    """An array for each of the model's columns. An id's is constant: it must not hide a copy."""
    return [_cells(column, table[column.name]) for column in schema.columns]


def combine(columns: list[np.ndarray]) -> np.ndarray:
    """Chain the columns through the finaliser of SplitMix64."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column) + np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_labels(labels: np.ndarray) -> np.ndarray:
    """Eight bytes of each text's BLAKE2b."""
    codes, distinct = pd.factorize(labels)
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in distinct)
    return np.frombuffer(b"".join(digests), "<u8")[codes]


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """The bits of each value, rounded as float32 rounds: a file or a cast may drop the rest."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    half_to_even = (_ONE << (_DROPPED_BITS - _ONE)) - _ONE + ((bits >> _DROPPED_BITS) & _ONE)
    return (bits + half_to_even) >> _DROPPED_BITS


def _cells(column: Column, values: pd.Series) -> np.ndarray:
    if column.is_id:
        return np.zeros(len(values), np.uint64)
    if column.kind == "category":
        return hash_labels(column.labels(values))
    if column.kind == "date":
        return column.dates(values).as_unit("ms").asi8.view(np.uint64)
    return hash_numbers(column.numbers(values))
