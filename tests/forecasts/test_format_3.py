"""A forecaster of format 3 goes on learning as it did. Its answers are in tests/storage."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import load_model, save_model
from tests.forecasts.logs import day, inputs, stores
from tests.storage.test_saved_models import unpacked

LOG = stores(n_stores=8, n_cutoffs=32)
LAST = LOG[LOG.cutoff == day(31)]


@pytest.mark.parametrize("name", ["timeline", "timeline_updated"])
def test_it_takes_updates_and_is_saved_again(name, tmp_path):
    model = unpacked(f"format_3/{name}", tmp_path)
    arrived = LOG[LOG.date.between(day(32), day(34))]
    actual = arrived.actual + 30 * arrived["std"] * (arrived.store == "S03")
    asked = inputs(LAST).assign(cutoff=day(34), date=LAST.date + pd.Timedelta(days=3))
    before = model.predict_reliability(inputs(LAST)).eval("upper - lower")

    assert model.update(inputs(arrived), actual).intake_ == (len(arrived), 0, 0)
    after = model.predict_reliability(asked)
    growth = (after.eval("upper - lower") / before).groupby(LAST.store).mean()
    assert growth["S03"] > 3 * np.median(growth)
    save_model(model, tmp_path / "again")
    pd.testing.assert_frame_equal(load_model(tmp_path / "again").predict_reliability(asked), after)
