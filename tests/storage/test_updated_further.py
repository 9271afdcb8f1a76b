import numpy as np
import pandas as pd

from ipr_mlflow import load_model, save_model
from tests.samples import assert_same
from tests.storage.test_saved_models import assert_answers, unpacked


def test_a_model_that_format_2_updated_goes_on_from_where_it_was(tmp_path):
    model = unpacked("format_2/updated", tmp_path)
    save_model(model, tmp_path / "same")
    assert_answers(load_model(tmp_path / "same"), tmp_path)

    X, old = pd.read_parquet(tmp_path / "rows.parquet"), model.fitted_.updates
    X = X.iloc[np.arange(600) % len(X)]
    before = model.predict_distribution(X)
    independent = np.random.default_rng(0).standard_normal((600, 1))
    y = before.at_normal_scores(independent)[0] + 100
    model.update(X, y, time=old.time.max() + 1 if old.clock == "numbers" else None)
    assert model.intake_ == (600, 0, 0)
    moved = model.predict_distribution(X).mean() - before.mean()
    assert abs(moved.mean() - 100) < 0.2 * before.std().mean()
    assert np.isin(old.row, model.fitted_.updates.log.rows).all()

    save_model(model, tmp_path / "further")
    assert_same(
        load_model(tmp_path / "further").predict_reliability(X), model.predict_reliability(X)
    )
