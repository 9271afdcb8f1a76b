import numpy as np
import pytest

from ipr_mlflow.core.rows import Rows
from ipr_mlflow.reliability.auto.leaves import QuantileLeaves
from ipr_mlflow.reliability.auto.shape import LEVELS, Clues, Shape
from ipr_mlflow.reliability.auto.trainer import Trainer

N_ROWS = 4000
RANDOM = np.random.default_rng(0)
INPUTS, ERRORS = RANDOM.random((N_ROWS, 2)).astype(np.float32), RANDOM.random(N_ROWS)
WEIGHT = 2 * ERRORS  # turns the uniform errors' quantile at p from p into √p


def test_the_shape_follows_the_weights():
    rows, ones = Rows(INPUTS, weight=WEIGHT, blocks=np.arange(N_ROWS)), np.ones(N_ROWS)
    clues, shape = Clues(np.column_stack([ones, INPUTS]), INPUTS, 0 * ones, ones), Shape()
    out_of_fold = shape.fit(clues, ERRORS, ones, Trainer(rows, {"seed": 0}, timed=False))
    for found in (out_of_fold, shape.predict(clues)):
        assert found.mean(axis=0) == pytest.approx(np.sqrt(LEVELS), abs=0.025)


def test_the_leaves_follow_the_weights():
    values = np.column_stack([ERRORS, ERRORS])
    found = QuantileLeaves().fit(INPUTS, values, WEIGHT, np.arange(N_ROWS), LEVELS, 0)
    # Leaves that were split on noise pull the outer quantiles in a little, and so does pooling.
    assert found.mean(axis=(0, 1)) == pytest.approx(np.sqrt(LEVELS), abs=0.06)
