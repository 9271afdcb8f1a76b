"""Find the columns that only count or name the rows. They are no inputs.

Such a column has another value in every row. So may a price, a counter of days or a review, which
must not be lost. Unless its name calls it an id, a column therefore stays if it may tell something:
numbers if the target moves with them, and text if some of its cells share words.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ..core.rows import sample_index
from .labelled import Labelled
from .schema import Column
from .shared import LEAST_ROWS
from .vocabulary import WORD

MIN_ROWS = 20  # fewer may all differ by chance
SAMPLE_ROWS = 2_000
DISTINCT_SHARE = 0.95  # leaves room for a few gaps and a few rows that were entered twice
MOST_SKIPPED = 3  # the numbers that a counter spans for each row: rows may have been left out
SERIAL_DIGITS = 7
SIGNIFICANCE = 0.01

# These match a column's name as lower-case words. Unnamed: 0 is how pandas reads its own index.
_ID_NAME = re.compile(
    r"(?:.* )?(?:id|uuid|guid|key|#)|id .*|row ?(?:id|no|nr|num|number|index)?|unnamed 0.*|index"
)
_NUMBER_NAME = re.compile(r"(?:.* )?(?:no|nr|num|number)")  # of an invoice, or of an element
_TIME_NAME = re.compile(
    r"(?:.* )?(?:t|(?:time|step|period|minute|hour|day|week|month|quarter|year)s?)(?: .*)?"
)


def find_ids(columns: list[Column], table: pd.DataFrame, labelled: Labelled) -> list[Any]:
    """The names of the ids among `columns`."""
    candidates = [column for column in columns if differs_in_every_row(column, table)]
    others = [column for column in columns if column not in candidates]
    return [column.name for column in candidates if _is_id(column, others, table, labelled)]


def differs_in_every_row(column: Column, table: pd.DataFrame) -> bool:
    """Whether it holds text or whole numbers that hardly ever repeat."""
    values = table[column.name]
    if len(values) < MIN_ROWS or column.kind not in ("number", "category") or column.unit:
        return False
    for cells in values.head(SAMPLE_ROWS), values:  # the head rules out most columns quickly
        if column.kind == "number" and (column.numbers(cells) % 1 > 0).any():
            return False
        if cells.nunique() < DISTINCT_SHARE * len(cells):
            return False
    return bool(values.value_counts().max() < LEAST_ROWS)


def _is_id(column: Column, others: list[Column], table: pd.DataFrame, labelled: Labelled) -> bool:
    name = _words_of(column.name)
    tells_time = _TIME_NAME.fullmatch(name)
    if _ID_NAME.fullmatch(name) and not tells_time:
        return True
    some = sample_index(len(table), SAMPLE_ROWS, 0)
    if column.kind == "category":
        return not _shares_words(column.labels(table[column.name].iloc[some]))
    numbers = column.numbers(table[column.name])
    if tells_time or not (_NUMBER_NAME.fullmatch(name) or _is_serial(numbers)):
        return False
    serial, sample = pd.Series(numbers[some]), table.iloc[some]
    dates = [pd.Series(c.dates(sample[c.name])) for c in others if c.kind == "date"]
    if date_in_step := [date for date in dates if _in_step(serial, date)]:
        known = _as_numbers(others, sample)
        return not _tells_more_than(date_in_step[0], serial, known, labelled.target[some])
    if labelled.time is not None and _in_step(serial, labelled.time.iloc[some]):
        return False
    return not _moves_target(serial, _as_numbers(others, sample), labelled.target[some])


def _words_of(name: Any) -> str:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _shares_words(labels: np.ndarray) -> bool:
    """Whether a word sets some rows apart from the rest, which the INV of INV-0017 does not."""
    counts = Counter(word for label in labels for word in set(WORD.findall(label.lower())))
    return any(
        LEAST_ROWS <= count <= len(labels) - LEAST_ROWS
        for word, count in counts.items()
        if word.isalpha()
    )


def _is_serial(numbers: np.ndarray) -> bool:
    """Whether they count up with few gaps, or are long and of one length as account numbers are."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    of_one_length = len(f"{low:.0f}") == len(f"{high:.0f}") >= SERIAL_DIGITS
    return bool(low >= 0 and (high - low < MOST_SKIPPED * len(numbers) or of_one_length))


def _in_step(serial: pd.Series, times: pd.Series) -> bool:
    ranks = pd.DataFrame({"serial": serial.rank().to_numpy(), "time": times.rank().to_numpy()})
    return bool(ranks.corr().iloc[0, 1] > 0.99)


def _as_numbers(columns: list[Column], table: pd.DataFrame) -> pd.DataFrame:
    """Labels and dates become codes, which is enough to tell copies of a row."""
    numbers = [
        column.numbers(table[column.name])
        if column.kind in ("number", "boolean")
        else pd.factorize(table[column.name])[0]
        for column in columns
    ]
    return pd.DataFrame(dict(enumerate(numbers)), index=range(len(table)))


def _moves_target(serial: pd.Series, others: pd.DataFrame, target: np.ndarray) -> bool:
    """An F test: does a smooth curve in `serial` explain some of what `others` leave unexplained?

    The curve may move the target's level or its noise. Copies of a row count once.
    """
    rows = (~others.assign(target=target).duplicated() & serial.notna()).to_numpy()
    curve, known = _curve(serial[rows]), _filled(others[rows])
    left = _residuals(known, target[rows])
    noise = pd.Series(np.abs(left)).rank().to_numpy()
    chance = min(_p_value(known, curve, target[rows]), _p_value(known[:, :0], curve, noise))
    return chance < SIGNIFICANCE / 2


def _tells_more_than(
    date: pd.Series, serial: pd.Series, others: pd.DataFrame, target: np.ndarray
) -> bool:
    """Whether it explains half of what the date leaves, as yesterday's reading of a meter would.

    A test would not do: any two series that wander seem related.
    """
    rows = (serial.notna() & date.notna().to_numpy()).to_numpy()
    known = np.hstack([_curve(date[rows]), _filled(others[rows])])
    before, after = _unexplained(known, serial[rows].to_numpy()[:, None], target[rows])
    return after < before / 2


def _curve(values: pd.Series) -> np.ndarray:
    """The terms of a smooth curve in the values' rank."""
    return np.polynomial.legendre.legvander(2 * values.rank(pct=True).to_numpy() - 1, 4)[:, 1:]


def _filled(numbers: pd.DataFrame) -> np.ndarray:
    known = numbers.fillna(numbers.mean()).fillna(0).to_numpy(float)
    return known[:, : len(numbers) // 4]  # more columns would explain any target


def _p_value(known: np.ndarray, added: np.ndarray, target: np.ndarray) -> float:
    before, after = _unexplained(known, added, target)
    n_added = added.shape[1]
    n_free = len(target) - known.shape[1] - n_added - 1
    if n_free < 1 or before <= after:
        return 1.0
    return float(fdtrc(n_added, n_free, (before - after) / n_added / (after / n_free or 1e-300)))


def _unexplained(known: np.ndarray, added: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """The sum of squared residuals, without the `added` columns and with them."""
    both = np.hstack([known, added])
    before, after = (float(np.sum(_residuals(columns, target) ** 2)) for columns in (known, both))
    return before, after


def _residuals(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(target)), columns - columns.mean(axis=0)])
    design /= np.abs(design).max(axis=0).clip(min=1e-300)
    return target - design @ np.linalg.lstsq(design, target, rcond=None)[0]
