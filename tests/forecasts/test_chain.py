"""A chain of stores that sell counts, whose level the forecast misses for a week at a time."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.evaluation.monitoring.watch import watch
from tests.forecasts.logs import day, fitted, inputs

pytestmark = pytest.mark.slow


def chain(n_cutoffs, every, n_stores=40):
    random = np.random.default_rng(0)
    issue, store, horizon = np.indices((n_cutoffs, n_stores, 7)).reshape(3, -1)
    cutoff, time = issue * every, issue * every + horizon + 1
    shape = time.max() + 1, n_stores
    planned = np.geomspace(0.3, 200, n_stores) * random.uniform(0.8, 1.4, shape)
    missed = random.normal(0, 0.12, shape)[(np.arange(shape[0]) + 6) // 7]
    columns = {
        "store": [f"S{number:02d}" for number in store],
        "cutoff": day(cutoff),
        "date": day(time),
        "forecast": planned[time, store],
        "actual": random.poisson(planned * np.exp(missed))[time, store],
    }
    return pd.DataFrame(columns).assign(std=np.nan)


def test_a_weeks_totals_hold_for_stores_of_every_size_and_for_each_day():
    log = chain(90, every=7)
    model, later = fitted(log[log.date <= day(210)], bounds=(0, None)), log[log.cutoff >= day(210)]
    model = model.knowing(inputs(later), later.actual)

    def held(by):
        totals = model.predict_total(inputs(later), by=by)
        return later.actual.groupby(by).sum().between(totals.lower, totals.upper)

    by_store = held(later.store + later.cutoff.astype(str))
    # 600 totals in each quarter give a standard error of 0.012. Small counts tie, and hold more.
    quarters = by_store.to_numpy().reshape(4, -1).mean(axis=1)
    assert (quarters > 0.86).all()
    assert (quarters[2:] < 0.94).all()
    assert held(later.date).mean() == pytest.approx(0.9, abs=0.05)


def test_a_model_of_a_thinned_log_raises_no_alarm_on_the_whole_one():
    log = chain(130, every=1, n_stores=20)
    thinned = log[(log.date <= day(90)) & ((log.cutoff - day(0)).dt.days % 5 == 0)]
    model, later = fitted(thinned, bounds=(0, None)), log[log.date > day(110)]
    watched = watch(model, inputs(later), later.actual)
    assert (watched.metrics["alarm"], watched.n_stale) == (0, 0)
