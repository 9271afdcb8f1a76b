"""The tables that users read row by row: the output columns, and the parts of an error."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..core.arguments import check_count
from ..decisions.outputs import Output, describe
from ..decisions.reasons import reason_texts
from .predictor import Predictor


def outputs(
    fitted: Predictor,
    table: pd.DataFrame,
    levels: Sequence[float],
    *,
    reasons: int | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """The columns at each level, from one pass through the models."""
    most_reasons, answers, texts = check_count(reasons or 0, "reasons"), fitted.answer(table), {}
    at_levels = [answers.columns(level, **options) for level in levels]
    if most_reasons:
        shares = fitted.contributions(table, answers.expected_error)
        texts["reasons"] = reason_texts(fitted.reader.schema, table, shares, most_reasons)
        texts["unfamiliar_reason"] = fitted.unfamiliar_reasons(table)
    return [columns | texts for columns in at_levels]


def output_columns(
    fitted: Predictor, *, reasons: int | None = None, **options: Any
) -> list[Output]:
    no_rows = fitted.select(pd.DataFrame(columns=fitted.reader.schema.names))
    names = list(fitted.answer(no_rows).columns(**options))
    names[3:3] = ["lower", "upper"]  # asking for them could fail, with too few rows for the level
    return [*map(describe, names + ["reasons", "unfamiliar_reason"] * bool(reasons))]


def explain(fitted: Predictor, table: pd.DataFrame) -> pd.DataFrame:
    names, baseline = fitted.reader.schema.names, "baseline"
    while baseline in names:
        baseline += "_"
    shares = fitted.contributions(table, fitted.expected_error(table))
    return pd.DataFrame(shares, table.index, [*names, baseline])
