"""Format 1 has no made-up rows for reasons, so each row is compared with one typical row."""

from typing import Any

import numpy as np

from ...decisions.reasons import Background

MIXED_ROWS, FEWEST_WALKS, MOST_WALKS = 160, 8, 32


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    if state.get("background"):
        return {}
    columns = state["reader"].schema.columns
    n_pairs = min(max(MIXED_ROWS // len(columns), FEWEST_WALKS), MOST_WALKS) // 2
    forward = np.random.default_rng(0).random((n_pairs, len(columns))).argsort(axis=1)
    steps = np.vstack([forward, len(columns) - 1 - forward])
    return {"background": Background([[column.typical] * len(steps) for column in columns], steps)}
