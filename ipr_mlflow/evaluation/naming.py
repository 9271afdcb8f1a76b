"""Which values and columns a finding may name. Everyone who can read a run reads its findings."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ipr_mlflow.columns.shared import LEAST_ROWS
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.regressor import ReliabilityRegressor

UNNAMED = "(a rare value)"
EXPLAINED_ROWS, LEAST_SHARE = 1_000, 0.2


def least_named(show_rows: bool) -> int:
    """A label or a code that only a few rows have may stand for one person."""
    return 1 if show_rows else LEAST_ROWS


def listed(names: Sequence[str], most: int = 8) -> str:
    """Such as "a, b and c", or beyond `most` names "a, b and 4 more"."""
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def unfamiliar_columns(model: ReliabilityRegressor, unfamiliar: Any) -> list[str]:
    """The columns that make a fair share of these rows unfamiliar, the commonest first."""
    table = model.fitted_.select(unfamiliar)
    sample = table.iloc[sample_index(len(table), EXPLAINED_ROWS, 0)]
    counts = pd.Series(model.fitted_.unfamiliar_columns(sample), dtype=object).value_counts()
    return [name for name, count in counts.items() if name and count >= LEAST_SHARE * len(sample)]
