"""What the reader of a file notes in its table's `attrs`, for the models that get that table.

Everything there is plain JSON, since pandas writes `attrs` into Parquet files.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from .amounts import Measure

MEASURES, SPELLINGS = "ipr_measures", "ipr_spellings"


def notes(measures: Mapping[str, Measure], spellings: Mapping[str, Mapping[float, str]]) -> Any:
    """`spellings` has, for each column of durations, the text that each number was read from."""
    noted: dict[str, Any] = {MEASURES: {name: asdict(found) for name, found in measures.items()}}
    # As one string, because pandas makes a deep copy of `attrs` at every step.
    pairs = {name: json.dumps(list(texts.items())) for name, texts in spellings.items()}
    return noted | ({SPELLINGS: pairs} if pairs else {})


def came_from_a_file(table: pd.DataFrame) -> bool:
    """If so, the text that is left in it is meant as labels."""
    return MEASURES in table.attrs


def measures(table: pd.DataFrame) -> dict[str, Measure]:
    return {
        name: Measure(**fields)
        for name, fields in table.attrs.get(MEASURES, {}).items()
        if name in table and table[name].dtype.kind in "iuf"
    }


def as_written(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table with a column's durations as text again."""
    texts = dict(json.loads(table.attrs.get(SPELLINGS, {}).get(name, "[]")))
    written = [texts.get(number, number) for number in table[name]]
    return table.assign(**{name: pd.Series(written, table.index, object)})
