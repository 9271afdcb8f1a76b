"""Ctrl-C, landing where a library would swallow it."""

import sys

import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.data import friedman
from ipr_mlflow.learners.interrupts import interruptible

CALLBACK = "xgboost.data.SingleBatchInternalIter.next"


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("outcome", "reliability", "place"),
    [
        ("xgb", "constant", CALLBACK),
        ("auto", "constant", CALLBACK),
        ("lr", "auto", CALLBACK),
        ("lr", "xgb", CALLBACK),
        ("nn", "constant", "sklearn.neural_network.MLPRegressor._backprop"),
    ],
)
def test_an_interrupt_stops_the_fit(outcome, reliability, place, monkeypatch):
    monkeypatch.setattr(place, interrupt)
    hook = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt):
        ReliabilityRegressor(outcome, reliability).fit(*friedman(200, random_state=0))
    assert sys.unraisablehook is hook


def test_other_errors_of_finalisers_are_still_reported(monkeypatch):
    class Broken:
        def __del__(self):
            raise ValueError

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda error: reported.append(error.exc_type))
    with interruptible():
        Broken()
    assert reported == [ValueError]
