"""Check what a user passes in, and turn it into `Rows`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from ipr_mlflow.columns.features import Encoder
from ipr_mlflow.columns.folds import find_blocks
from ipr_mlflow.columns.original import OriginalForm
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.errors import InputError


class Reader(Part, name="reader"):
    """Reads any table that has the training columns. `plain` is for the papers' studies."""

    schema: Schema
    encoder: Encoder
    original: OriginalForm | None  # only for a user's own estimator

    def __init__(
        self,
        X: Any,
        more_X: Any = None,
        *,
        keep_table: bool,
        not_features: Sequence[Any] = (),
        plain: bool = False,
    ) -> None:
        self.schema = Schema.of(X, verbatim=keep_table)
        self.original = OriginalForm.of(X, self.schema) if keep_table else None
        table = self.schema.select(X)
        if not len(table):
            raise InputError("X has no rows. Fitting needs at least 2.")
        columns = [column for column in self.schema.columns if column.name not in not_features]
        if more_X is not None:
            table = pd.concat([table, self.schema.select(more_X)], ignore_index=True)
        self.encoder = Encoder(columns or self.schema.columns, table, plain=plain)

    @property
    def keeps_words(self) -> bool:
        """Whether it holds labels or words from training. Hashes count: they can be guessed."""
        return any(column.kind == "category" for column in self.schema.columns)

    @property
    def zeros(self) -> np.ndarray:
        """Where 0 lies on the first features, which are those of the columns of numbers."""
        return self.encoder.zeros

    def read(self, table: pd.DataFrame) -> tuple[Rows, np.ndarray]:
        """Rows for selected columns, and which of them hold a kind of value not seen before."""
        rows, novel = self.encoder.read(table)
        if self.original:
            rows = rows.but(table=self.original.restore_table(table))
        return rows, np.asarray(novel.any(axis=1))

    def labelled(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        seed: int = 0,
    ) -> Rows:
        rows, _ = self.read(self.schema.select(X))
        target = check_target(y, len(rows))
        rows = rows.but(
            target=target, blocks=find_blocks(rows.features, target, groups, time, seed)
        )
        if sample_weight is None:
            return rows
        return rows.but(weight=check_weights(sample_weight, len(rows)))


def check_target(y: Any, n_rows: int) -> np.ndarray:
    """Targets go by position, whatever their index."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    values = pd.Series(column_or_1d(y, warn=True))
    if len(values) != n_rows:
        raise InputError(f"y needs one value for each of the {n_rows} rows, got {len(values)}.")
    target = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~np.isfinite(target) | (values.dtype.kind in "mM")
    if wrong.any():
        raise InputError(
            f"y must hold finite numbers (no NaN, inf or text), but row {wrong.argmax()} has "
            f"{values.tolist()[wrong.argmax()]!r}. Drop or correct such rows."
        )
    return np.array(target)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Weights scaled to a mean of 1 among the rows that count, so that their unit is free."""
    weight = np.asarray(sample_weight, float)
    if weight.shape != (n_rows,):
        raise InputError(
            f"sample_weight needs one value for each of the {n_rows} rows, got {weight.shape}."
        )
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise InputError("sample_weight must be finite, never negative, and not all zero.")
    return weight / weight[weight > 0].mean()
