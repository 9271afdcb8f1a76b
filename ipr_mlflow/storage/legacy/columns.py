"""How models of format 1 compare labels."""

import re
import unicodedata
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...columns.schema import Column
from ...core.parts import Part

_MISSING_LABELS = {"None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan"}
_MAX_INDICATORS = 64


class PandasVocabulary(Part, name="vocabulary_1"):
    """Format 1 took its hash from pandas, and learned no words."""

    hashes: np.ndarray
    ranks: np.ndarray
    n_indicators: int
    n_repeated: int

    many, n_slots, n_rare = False, 0, 0

    @property
    def ranked(self) -> bool:
        return self.n_indicators in (0, _MAX_INDICATORS)

    def rank(self, labels: np.ndarray) -> np.ndarray:
        hashes = pd.util.hash_array(labels, categorize=len(labels) > 100)
        place = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[place] == hashes, self.ranks[place], len(self.ranks))


class FirstLabelRule(Part, name="label_rule_1"):
    """NA and None are missing whatever training saw, and a formula's error is a label."""

    missing_in_files: ClassVar = frozenset(_MISSING_LABELS - {"None"} | {"", "?", "NaT", r"\N"})

    def key(self, value: Any) -> str:
        is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
        text = unicodedata.normalize("NFC", str(int(value) if is_whole else value).strip())
        return "" if text in _MISSING_LABELS else re.sub(r"^(-?\d+)\.0$", r"\1", text)


class FirstColumn(Part, name="column_1"):
    """A column of format 1, as format 3 saved it again. It loads as a column with that rule."""

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Any:
        return Column.restore(fields | {"older_rule": FirstLabelRule()})


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    reader = state["reader"]
    if not any(map(_is_of_format_1, reader.schema.columns)):
        return {}
    schema, encoder = (
        part.but(columns=[*map(_marked, part.columns)]) for part in (reader.schema, reader.encoder)
    )
    return {"reader": reader.but(schema=schema, encoder=encoder)}


def _is_of_format_1(column: Column) -> bool:
    return column.kind == "category" and column.words is None


def _marked(column: Column) -> Column:
    return FirstColumn.restore(column.stored()) if _is_of_format_1(column) else column
