"""How the manifest spells the values that JSON has no word for."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.frozen import FrozenEstimator


class Spelling(NamedTuple):
    write: Callable[[Any], Any]  # to simpler values
    read: Callable[[Any], Any]


def _write_splitter(splitter: Any) -> list[Any]:
    known = vars(splitter) | getattr(splitter, "cvargs", {})
    params = {name: known[name] for name in signature(type(splitter)).parameters if name in known}
    return [type(splitter).__name__, params]


def _read_random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
        *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut"),
        *("PredefinedSplit", "RepeatedKFold", "ShuffleSplit", "TimeSeriesSplit"),
    )
}
SPELLINGS = {
    "date": Spelling(date.isoformat, date.fromisoformat),
    "decimal": Spelling(str, Decimal),
    "dict": Spelling(lambda pairs: [*map(list, pairs.items())], dict),
    "float": Spelling(str, float),  # NaN and the infinities
    "frozen": Spelling(lambda frozen: frozen.estimator, FrozenEstimator),
    "interval": Spelling(lambda i: [i.left, i.right, i.closed], lambda ends: pd.Interval(*ends)),
    "objects": Spelling(
        lambda array: [array.shape, list(array.flat)],
        lambda pair: np.fromiter(pair[1], object).reshape(pair[0]),
    ),
    "period": Spelling(lambda period: [str(period), period.freqstr], lambda p: pd.Period(*p)),
    "random_state": Spelling(np.random.RandomState.get_state, _read_random_state),
    "splitter": Spelling(_write_splitter, lambda pair: _SPLITTERS[pair[0]](**pair[1])),
    "timedelta": Spelling(pd.Timedelta.isoformat, pd.Timedelta),
    "timestamp": Spelling(pd.Timestamp.isoformat, pd.Timestamp),
    "tuple": Spelling(list, tuple),
}
TAGS: dict[type, str] = {
    date: "date",
    Decimal: "decimal",
    dict: "dict",
    float: "float",
    FrozenEstimator: "frozen",
    pd.Interval: "interval",
    np.ndarray: "objects",
    pd.Period: "period",
    np.random.RandomState: "random_state",
    **dict.fromkeys(_SPLITTERS.values(), "splitter"),
    pd.Timedelta: "timedelta",
    pd.Timestamp: "timestamp",
    tuple: "tuple",
}
