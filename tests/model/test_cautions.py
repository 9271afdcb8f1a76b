import warnings

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.model.cautions import cautions
from tests.samples import line

X, Y = (part.set_axis(part.index + 100) for part in line(300))
WEIGHTS = np.exp(np.random.default_rng(0).normal(size=300))


def said(y=Y + 20, settings=None, **per_row):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ReliabilityRegressor("lr", "constant", cv=2, **settings or {}).fit(X, y, **per_row)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"y": Y.mask(Y.index == 107, 25_000)}, "target in row 107 lies"),
        ({"y": Y.mask(Y.index < 103, -9999)}, "rows 100, 101, 102 lies"),
        ({"y": (Y + 20).mask(Y.index == 107, 0.02), "settings": {"log_target": True}}, "row 107"),
        ({"groups": np.arange(300) % 6}, "only 6 groups"),
        ({"time": np.arange(300) // 100}, "only 3 times"),
        ({"sample_weight": WEIGHTS**3}, "so unequal"),
        ({"settings": {"bounds": (22, None)}}, "of the targets lie outside the bounds"),
        ({"settings": {"tolerance": 50_000, "error_scale": "relative"}}, "5,000,000%"),
    ],
)
def test_what_spoils_coverage_is_named(arguments, words):
    assert words in said(**arguments)


def test_clean_data_get_no_warning():
    settings = {"bounds": (0, None), "tolerance": 0.1, "error_scale": "relative"}
    assert not said(settings=settings, groups=np.arange(300) % 30, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(0, 2, 1000),
        lambda random: random.pareto(1.2, 1000),
        lambda random: random.exponential(size=1000) * (random.random(1000) < 0.03),
        lambda random: random.poisson(0.2, 1000).astype(float),
    ],
)
def test_a_heavy_tail_is_no_typing_error(draw):
    for target in (draw(np.random.default_rng(seed)) for seed in range(100)):
        rows, index = Rows(target[:, None], target=target), pd.RangeIndex(1000)
        assert not list(cautions(rows, index, (0, np.inf), "", log_target=False))
