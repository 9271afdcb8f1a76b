"""Share out each row's expected error among the user's own columns, by sampled Shapley values.

A column's share is the mean change in the expected error when that column goes from a made-up
value to the row's own, over random orders of the columns.

Source: Štrumbelj and Kononenko (2014).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.ranges import blurred
from ..columns.schema import Column, Schema
from ..columns.shared import LEAST_ROWS
from ..core.formats import exact
from ..core.parts import Part
from ..core.rows import sample_index

MIXED_ROWS = 160  # about as many made-up rows explain one, unless that leaves too few walks
FEWEST_WALKS, MOST_WALKS = 8, 32
BATCH_CELLS, FEWEST_BATCH_ROWS = 400_000, 1_000  # of mixed rows, which bounds the memory
SMALLEST_REASON = 0.01  # of the expected error


@dataclass
class Background(Part, name="background"):
    """Made-up rows to compare a row with, and for each an order in which to change the columns.

    A walk turns one of them into the row, a column at a time, and credits each column with the
    change in expected error. Every row gets the same walks, so its batch cannot matter.
    """

    values: list[list[Any]]  # for each column, its value in each made-up row
    steps: np.ndarray  # (walks, columns): at which step each column changes

    @classmethod
    def from_table(cls, schema: Schema, table: pd.DataFrame, seed: int) -> Self:
        """Evenly spaced quantiles of each column, ranked as in a few rows of the table.

        The ranks keep columns that go together together. No value is a rare one.
        """
        steps = _steps(len(schema.columns), seed)
        table = table.iloc[sample_index(len(table), 10_000, seed)]
        drawn = np.random.default_rng([seed, 1]).choice(
            len(table), len(steps), replace=len(table) < len(steps)
        )
        values = [_spread(column, table[column.name], drawn) for column in schema.columns]
        return cls(values, steps)

    def contributions(
        self,
        schema: Schema,
        table: pd.DataFrame,
        error: np.ndarray,
        error_of: Callable[[pd.DataFrame], np.ndarray],
    ) -> np.ndarray:
        """A value for each row and column, and then the baseline. A row's sum is its `error`."""
        n_walks, n_columns = self.steps.shape
        cells = [
            _cells(column, table[column.name], made_up)
            for column, made_up in zip(schema.columns, self.values, strict=True)
        ]
        batch_rows = max(BATCH_CELLS // n_columns, FEWEST_BATCH_ROWS)
        shares = np.empty((len(table), n_columns + 1))
        for rows in _runs(len(table), max(batch_rows // self.steps.size, 1)):
            # A wide row has more mixed rows than a batch holds, so even its own are cut up.
            shape = len(rows), n_walks, n_columns
            places = (np.unravel_index(run, shape) for run in _runs(math.prod(shape), batch_rows))
            mixed = (self._mixed(schema, cells, rows[row], *rest) for row, *rest in places)
            path = np.concatenate([error_of(batch) for batch in mixed]).reshape(shape)
            shares[rows] = self._credited(path, error[rows])
        return shares

    def _mixed(
        self,
        schema: Schema,
        cells: list[np.ndarray],
        row: np.ndarray,
        walk: np.ndarray,
        step: np.ndarray,
    ) -> pd.DataFrame:
        """What each walk has made of each row before each step."""
        own = len(self.steps) + row  # a column's cells are the made-up ones, then the table's
        columns = zip(schema.names, cells, self.steps.T, strict=True)
        return pd.DataFrame(
            {name: values[np.where(turn[walk] < step, own, walk)] for name, values, turn in columns}
        )

    def _credited(self, path: np.ndarray, error: np.ndarray) -> np.ndarray:
        """`path` (rows, walks, steps) has the expected errors on the way to each row's `error`."""
        ends = np.broadcast_to(error[:, None, None], (*path.shape[:2], 1))
        changes = np.take_along_axis(np.diff(path, append=ends), self.steps[None], axis=2)
        return np.column_stack([changes.mean(axis=1), path[:, :, 0].mean(axis=1)])


def reason_texts(
    schema: Schema, table: pd.DataFrame, contributions: np.ndarray, most: int
) -> np.ndarray:
    """For each row, such as "area = 118.5 (+9.1); zone = north (+2.4)"."""
    shares, error = contributions[:, :-1], contributions.sum(axis=1)
    largest = np.argsort(-shares, axis=1, kind="stable")[:, :most]
    columns = {k: schema.columns[k] for k in np.unique(largest)}
    cells = {k: _cells(column, table[column.name], []) for k, column in columns.items()}
    texts = [
        "; ".join(
            f"{columns[k].name} {_said(columns[k], cells[k][row])} (+{_digits(shares[row, k], 2)})"
            for k in largest[row]
            if shares[row, k] > SMALLEST_REASON * error[row]
        )
        for row in range(len(table))
    ]
    return np.array(texts, object)


def _runs(count: int, size: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def _steps(n_columns: int, seed: int) -> np.ndarray:
    """Random orders, each with its reverse, which cancels much of the sampling error."""
    n_pairs = min(max(MIXED_ROWS // n_columns, FEWEST_WALKS), MOST_WALKS) // 2
    forward = np.random.default_rng(seed).random((n_pairs, n_columns)).argsort(axis=1)
    return np.vstack([forward, n_columns - 1 - forward])


def _spread(column: Column, values: pd.Series, drawn: np.ndarray) -> list[Any]:
    cells = pd.Series(_cells(column, values, []))
    if column.kind == "category":
        rare = cells.notna() & (cells.map(cells.value_counts()) < LEAST_ROWS)
        cells = cells.mask(rare, column.typical)
    elif column.kind == "date":
        seconds = blurred(cells.dropna().dt.as_unit("s").astype("int64").to_numpy(float))
        cells[cells.notna()] = pd.to_datetime(seconds.round(), unit="s", utc=not column.local)
    elif column.kind == "number":
        known = cells.dropna().to_numpy()
        cells[cells.notna()] = blurred(known) if (known % 1).any() else blurred(known).round()
    codes, distinct = pd.factorize(cells, sort=True)
    ranks = np.argsort(np.argsort(codes[drawn], kind="stable"))
    picked = np.sort(codes)[((ranks + 0.5) / len(drawn) * len(codes)).astype(int)]
    listed = distinct.map(pd.Timestamp.isoformat) if column.kind == "date" else distinct
    return np.array([*listed.tolist(), None], object)[picked].tolist()


def _cells(column: Column, values: pd.Series, made_up: list[Any]) -> Any:
    """Made-up values and then a column's own, in one array of the column's kind."""
    if column.kind == "date":
        read = column.local_times if column.local else column.dates
        return read(pd.Series(made_up, dtype=object)).append(read(values))
    if column.kind == "category":
        return np.concatenate([np.array(made_up, object), column.texts(values)])
    return np.concatenate([np.array(made_up, float), column.numbers(values)])


def _said(column: Column, value: Any) -> str:
    if pd.isna(value):
        return "is missing"
    if column.kind == "date":
        local = value if column.local else value.tz_convert(column.zone).tz_localize(None)
        return f"= {str(local).removesuffix(' 00:00:00')}"
    if column.kind == "boolean":
        return f"= {bool(value)}"
    if column.kind == "number":
        return f"= {exact(value, 6, commas=False)} {column.unit}".rstrip()
    return f"= {value if len(value) <= 40 else value[:39] + '…'}"


def _digits(value: float, count: int) -> str:
    return exact(float(f"{value:.{count}g}"))
