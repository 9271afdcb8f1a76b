"""Format 2's `auto` widens rows beyond the range by itself. Its totals must share that doubt."""

from typing import Any

import numpy as np
import pandas as pd

from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from .auto_format_2 import SecondLearners


class SecondDoubts(Part, name="doubts_2"):
    """Stands in for `Doubts`, and leaves each row's estimate as it is."""

    def widened(
        self, model: Any, table: pd.DataFrame, rows: Rows, novel: np.ndarray, estimate: Estimate
    ) -> Estimate:
        return estimate

    def shared(self, model: Any, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        rows, doubt = model.reader.read(table)[0], np.empty(0)
        if len(rows):
            signals = model.reliability.base_learners.predict(rows)
            trend, swing = signals.beyond.T
            lead = model.outcome.predict(rows) - signals.predictions[:, 0]
            followed = lead.clip(trend.clip(max=0), trend.clip(min=0))
            doubt = np.abs(trend - followed) / 2 + swing  # as the head adds them to its quantiles
        return [(np.zeros(len(rows), int), doubt)]


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    base_learners = getattr(state["reliability"], "base_learners", None)
    return {"doubts": SecondDoubts()} if isinstance(base_learners, SecondLearners) else {}
