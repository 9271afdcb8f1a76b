"""Say what makes a row unfamiliar, in the user's columns and units."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns.features import Encoder
from ..columns.schema import Column
from ..core.formats import exact
from .familiarity import Familiarity


class Causes(NamedTuple):
    """For each row. Both are "" for a familiar one."""

    column: np.ndarray  # the name of the one that is most to blame
    reason: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Causes":
        return cls(np.full(n_rows, "", object), np.full(n_rows, "", object))

    def otherwise(self, other: "Causes") -> "Causes":
        return Causes(*np.where(self.reason != "", np.array(self), np.array(other)))


def find_causes(familiarity: Familiarity, encoder: Encoder, table: pd.DataFrame) -> Causes:
    rows, novel = encoder.read(table)
    causes, sources = Causes.none(len(table)), encoder.sources
    flagged = np.flatnonzero(familiarity.is_unfamiliar(rows.features, novel))
    features, novel = rows.features[flagged], novel[flagged] & familiarity.watched
    placed, excess = familiarity.placed(features), familiarity.excess(features)
    offsets = np.abs(placed - familiarity.centers[familiarity.distances(placed).argmin(axis=0)])
    for k, values in enumerate(table.iloc[flagged].astype(object).to_dict("records")):
        if novel[k].any():
            column = sources[novel[k].argmax()]
            reason = f"{cell_text(column, values)} {absence(_has_rare_labels(encoder, column))}"
        elif excess[k].any():
            column = sources[place := int(excess[k].argmax())]
            outside = _outside(encoder, place, features[k, place], familiarity.main_range(place))
            reason = f"{cell_text(column, values)} is {outside}"
        else:
            telling = np.argsort(-offsets[k], kind="stable")[:2]
            telling = telling[offsets[k, telling] >= offsets[k].max() / 2]
            column = sources[telling[0]]
            named = " and ".join(dict.fromkeys(cell_text(sources[at], values) for at in telling))
            reason = f"the combination of values is unusual, most of all {named}"
        causes.column[flagged[k]], causes.reason[flagged[k]] = str(column.name), reason
    return causes


def absence(forgets_rare_values: bool) -> str:
    return "was rare or absent in training" if forgets_rare_values else "never occurred in training"


def cell_text(column: Column, values: dict[Any, Any]) -> str:
    value = values[column.name]
    if pd.isna(value):
        return f"an empty {column.name}"
    if column.kind == "number" and not isinstance(value, str):
        number = f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else _number(value)
        return f"{column.name} = {number} {column.unit}".rstrip()
    return f"{column.name} = {str(value).removesuffix(' 00:00:00'):.60}"


def _has_rare_labels(encoder: Encoder, column: Column) -> bool:
    texts = [each.name for each in encoder.columns if each.kind == "category"]
    return column.name in texts and encoder.vocabularies[texts.index(column.name)].n_rare > 0


def _outside(encoder: Encoder, place: int, value: float, main_range: np.ndarray) -> str:
    if place >= len(encoder.zeros):
        return "outside the training range"
    ends = encoder.center[place] + encoder.scale[place] * main_range
    ends[np.abs(ends) < 1e-9 * np.abs(ends).max()] = 0.0  # what rounding left of it
    side = "below" if value < main_range[0] else "above"
    return f"{side} the training range, {_number(ends[0])} to {_number(ends[1])}"


def _number(value: float) -> str:
    return exact(value, 4, commas=False)
