"""Check what a user passes in, and turn it into `Rows`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..core.rows import Rows
from ..errors import InputError
from .arguments import check_weights
from .features import Encoder
from .folds import find_blocks
from .ids import differs_in_every_row, find_ids
from .labelled import Labelled
from .original import OriginalForm
from .schema import Schema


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
        featureless: bool = False,
        plain: bool = False,
        logged: Sequence[Any] = (),
        labelled: Labelled | None = None,
        all_X: Any = None,
    ) -> None:
        """Learn the columns from X, or from the `all_X` that it is part of; their encoding from X
        and `more_X`.

        `keep_table` is for a user's estimator, which gets every column as it came. Without one,
        `Rows.table` has only the `logged` columns of predictions. Those and `not_features` are not
        encoded, unless no other column is left and the rows may not be `featureless`.

        Given the `labelled` rows of X, row numbers and other ids are left out.
        """
        schema = Schema.from_table(X if all_X is None else all_X, verbatim=keep_table)
        table = schema.select(X)
        if not len(table):
            raise InputError("X has no rows. Fitting needs at least 2.")
        columns = [c for c in schema.columns if c.name not in [*not_features, *logged]]
        ids = [] if labelled is None else find_ids(columns, table, labelled)
        ids = ids if len(ids) < len(schema.columns) else []  # a model needs some input
        if keep_table:
            marked = [replace(c, is_id=True) if c.name in ids else c for c in schema.columns]
            self.schema = replace(schema, columns=marked)
            self.original = OriginalForm.from_table(X, self.schema)
        else:
            self.schema = schema.without(ids)
            predictions = [schema.column(name) for name in logged]
            self.original = OriginalForm.from_numbers(predictions) if logged else None
        if more_X is not None:
            table = pd.concat(
                [self.schema.select(X), self.schema.select(more_X)], ignore_index=True
            )
        columns = [column for column in columns if column.name not in ids]
        columns = columns if columns or featureless else self.schema.columns
        self.encoder = Encoder(columns, table[self.schema.names], plain=plain)

    @property
    def keeps_words(self) -> bool:
        """Whether it holds labels or words from training. Hashes count: they can be guessed."""
        return any(column.kind == "category" for column in self.schema.columns)

    def read(self, table: pd.DataFrame) -> tuple[Rows, np.ndarray]:
        """Rows for selected columns, and which of their features stand for a new label or gap."""
        rows, novel = self.encoder.read(table)
        if self.original:
            rows = rows.but(table=self.original.restore_table(table))
        return rows, novel

    def rows(self, labelled: Labelled, seed: int = 0) -> Rows:
        """With targets, weights and blocks. The seed shuffles the blocks."""
        table, target = self.schema.select(labelled.X), labelled.target.copy()
        rows = self.read(table)[0]
        compared = self._without_counters(rows.features, table)
        blocks = find_blocks(compared, target, labelled.groups, labelled.time, seed)
        rows = rows.but(target=target, blocks=blocks)
        if labelled.sample_weight is None:
            return rows
        return rows.but(weight=check_weights(labelled.sample_weight, len(rows)))

    def _without_counters(self, features: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """Rows that differ only in a counter are copies, even if that counter is an input."""
        counters = [c.name for c in self.encoder.columns if differs_in_every_row(c, table)]
        if not counters:
            return features
        return features[:, [column.name not in counters for column in self.encoder.sources]]
