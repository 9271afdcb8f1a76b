"""A shock that large series showed must not swamp the totals of small ones."""

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor, Timeline
from ipr_mlflow.learners import LoggedPredictions


def test_a_total_is_no_wider_than_its_rows_in_lockstep():
    generator = np.random.default_rng(2)
    level = np.geomspace(5, 2000, 12) * np.exp(generator.normal(0, 0.04, (50, 12)).cumsum(axis=0))
    sold = level * (1 + generator.normal(size=(50, 12)) * generator.uniform(0.02, 0.15, 12))
    store, cutoff, ahead = np.indices((12, 34, 3)).reshape(3, -1)
    time = cutoff + ahead + 1
    log = pd.DataFrame(
        {"store": store, "time": time, "cutoff": cutoff, "forecast": level[cutoff, store]}
    )
    timeline, known = Timeline("time", "store", "cutoff"), time <= 33
    model = ReliabilityRegressor(
        LoggedPredictions("forecast"), "lr", timeline=timeline, confidence_level=0.9, random_state=0
    ).fit(log[known], sold[time, store][known])

    request = log[cutoff == 33]
    rows, totals = model.predict_reliability(request), model.predict_total(request, "store")
    in_lockstep = (rows.upper - rows.lower).groupby(request.store).sum()
    # A sum's tails are nearer to the normal's than a row's, so the widths agree only roughly.
    assert ((totals.upper - totals.lower) < 1.25 * in_lockstep).all()
