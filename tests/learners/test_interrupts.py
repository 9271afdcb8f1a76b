"""Ctrl-C, landing where a library would swallow it."""

import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.data import friedman


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interrupt_stops_the_fit_of_a_network(monkeypatch):
    monkeypatch.setattr("sklearn.neural_network.MLPRegressor._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ReliabilityRegressor("nn", "constant").fit(*friedman(200, random_state=0))


@pytest.mark.parametrize("stages", [("xgb", "xgb"), ("auto", "constant"), ("lr", "auto")])
def test_xgboost_never_calls_back_into_python_where_an_interrupt_would_be_lost(stages, monkeypatch):
    calls = []
    monkeypatch.setattr("xgboost.data.SingleBatchInternalIter.next", lambda *_: calls.append(1))
    ReliabilityRegressor(*stages, cv=2).fit(*friedman(200, random_state=0))
    assert not calls
