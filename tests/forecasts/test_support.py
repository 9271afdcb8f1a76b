"""Whether a log's targets may fall below 0."""

import numpy as np
import pytest

from tests.forecasts.logs import fitted, held, inputs, stores


def amounts(seed):
    """Always positive, and often near 0."""
    log = stores(seed=seed)
    random = np.random.default_rng(seed)
    forecast = random.uniform(0.2, 5, len(log))
    return log.assign(forecast=forecast, actual=np.abs(forecast + random.normal(size=len(log))))


def temperatures(mean, seed):
    log = stores(seed=seed)
    random = np.random.default_rng(seed)
    forecast = random.normal(mean, 2, len(log))
    return log.assign(forecast=forecast, actual=forecast + random.normal(size=len(log)))


@pytest.mark.parametrize("method", ["constant", "auto"])
def test_amounts_that_come_near_0_and_never_pass_it_get_no_negative_answer(method):
    log = amounts(0).drop_duplicates(["store", "date"])
    model, later = fitted(log, method), inputs(log).tail(100)
    assert model.predict_reliability(later, 0.99).lower.min() == 0
    assert model.predict_distribution(later).sample(50, 0).min(axis=None) == 0


def test_a_summer_without_frost_says_nothing_of_the_winter():
    summer, winter = (temperatures(mean, 0).drop_duplicates(["store", "date"]) for mean in (20, -5))
    model = fitted(summer)
    assert held(winter, model.predict_reliability(inputs(winter))).mean() > 0.85
