"""Check what a user passes in, and turn it into `Rows`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..core.rows import Rows
from ..errors import InputError
from .arguments import check_weights
from .features import Encoder
from .folds import find_blocks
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
    ) -> None:
        """If `not_features` leave no column, all are used, unless the rows may be `featureless`."""
        self.schema = Schema.of(X, verbatim=keep_table)
        self.original = OriginalForm.of(X, self.schema) if keep_table else None
        table = self.schema.select(X)
        if not len(table):
            raise InputError("X has no rows. Fitting needs at least 2.")
        columns = [column for column in self.schema.columns if column.name not in not_features]
        if more_X is not None:
            table = pd.concat([table, self.schema.select(more_X)], ignore_index=True)
        columns = columns if columns or featureless else self.schema.columns
        self.encoder = Encoder(columns, table, plain=plain)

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
        rows, target = self.read(self.schema.select(labelled.X))[0], labelled.target.copy()
        blocks = find_blocks(rows.features, target, labelled.groups, labelled.time, seed)
        rows = rows.but(target=target, blocks=blocks)
        if labelled.sample_weight is None:
            return rows
        return rows.but(weight=check_weights(labelled.sample_weight, len(rows)))
