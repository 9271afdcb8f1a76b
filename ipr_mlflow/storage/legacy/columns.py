"""How models of format 1 compare labels."""

import re
import unicodedata
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...columns.schema import Column
from ...columns.values import FORMULA_ERRORS, MISSING, label_of, read_each
from ...columns.vocabulary import Vocabulary

_MISSING_LABELS = {"None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan"}


class PandasVocabulary(Vocabulary, name="vocabulary_1"):
    """Format 1 took its hash from pandas."""

    def _hash(self, labels: np.ndarray) -> np.ndarray:
        return pd.util.hash_array(labels, categorize=len(labels) > 100)


class FirstLabels(Column, name="column_1"):
    """NA and None are missing whatever training saw, and a formula's error is a label."""

    missing_in_files: ClassVar = MISSING - FORMULA_ERRORS

    def labels(self, values: pd.Series) -> np.ndarray:
        return read_each(values, _key, "")


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    reader = state["reader"]
    if not any(map(_is_of_format_1, reader.schema.columns)):
        return {}
    schema, encoder = (
        part.but(columns=[*map(_marked, part.columns)]) for part in (reader.schema, reader.encoder)
    )
    return {"reader": reader.but(schema=schema, encoder=encoder)}


def _is_of_format_1(column: Column) -> bool:
    return type(column) is Column and column.kind == "category" and column.words is None


def _marked(column: Column) -> Column:
    return FirstLabels.restore(column.stored()) if _is_of_format_1(column) else column


def _key(value: object) -> str:
    text = unicodedata.normalize("NFC", label_of(value).strip())
    return "" if text in _MISSING_LABELS else re.sub(r"^(-?\d+)\.0$", r"\1", text)
