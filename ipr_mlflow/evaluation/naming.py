"""Which values and columns a finding may name. Everyone who can read a run reads its findings."""

import re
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
    reasons = pd.Series(model.fitted_.unfamiliar_reasons(sample), dtype=object)
    # A reason also quotes the row's cell, so only the column that it names first is taken.
    longest_first = sorted(map(str, model.schema_.names), key=len, reverse=True)
    names = "|".join(map(re.escape, longest_first))
    named = reasons.str.extract(rf"(?:^|^an empty |most of all (?:an empty )?)({names})(?: |$)")[0]
    counts = named.value_counts()
    return counts.index[counts >= LEAST_SHARE * len(sample)].tolist()
