"""Format 3's forecasters become live ones that answer as they did, and go on taking updates.

Their histories get no limit on a label's pull, and their stage 2 none of the later quantile sets.
"""

from typing import Any

import numpy as np


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    if "history" not in state:
        return {}
    histories = {name: _history(state[name]) for name in ("history", "fitted_history")}
    return histories | {"reliability": state["reliability"].but(optional={}, shares={})}


def _history(history: Any) -> Any:
    by_series, by_horizon = _unlimited(history.by_series), _unlimited(history.by_horizon)
    # The sums over actuals start empty. They have three more values, which only later sets read.
    n_lives, n_sums = by_series.sums.shape[1:]
    by_actual = by_series.but(
        key=by_series.key[:0], time=by_series.time[:0], sums=np.empty((0, n_lives, n_sums + 3))
    )
    return history.but(by_series=by_series, by_horizon=by_horizon, by_actual=by_actual)


def _unlimited(sums: Any) -> Any:
    """With a last sum for the squared errors, which only a limit reads."""
    return sums.but(sums=np.pad(sums.sums, [(0, 0), (0, 0), (0, 1)]), limit=np.inf)
