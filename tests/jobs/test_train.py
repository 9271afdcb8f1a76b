"""Which rows and columns reach the model that `train` logs."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import InputError
from ipr_mlflow.learners import LoggedPredictions
from tests.targets.tables import households, quick

X, Y = households(2000)
DAY = np.arange(len(X)) // 20


def trained(*arguments, model=None, **options):
    result = ipr_mlflow.train(model or quick(), *arguments, n_trials=0, **options)
    return result, ipr_mlflow.load_model(result.model_uri)


def crown(model):
    ipr_mlflow.log_model(model, registered_model_name="m")
    mlflow.MlflowClient().set_registered_model_alias("m", "champion", "1")


def test_a_column_that_only_the_test_rows_have_is_no_input_of_the_refit(store):
    _, model = trained(
        X[:400], Y.food[:400], test=(X.join(Y)[400:500], Y.food[400:500]), refit=True
    )
    assert (model.schema_.names, model.n_calibration_rows_) == (["a", "b"], 500)


def test_rows_of_weight_0_do_not_update_a_retrained_model(store):
    crown(quick().fit(X[:1400], Y.food[:1400]).update(X[1400:1500], Y.food[1400:1500], time=74))
    is_real = DAY < 97
    options = {"time": DAY, "sample_weight": 1.0 * is_real, "register": "m", "promote": True}
    _, model = trained(X, Y.food.where(is_real, -100), **options)
    outputs = model.predict_reliability(X)
    assert model.fitted_.updates
    assert Y.food.between(outputs.lower, outputs.upper).mean() == pytest.approx(0.9, abs=0.04)


def test_a_target_whose_labels_lag_is_not_recalibrated_on_too_few(store):
    crown(quick().fit(X[:1400], Y[:1400], time=DAY[:1400]))
    changed = Y.assign(food=Y.food + 30 * (DAY >= 85), rent=Y.rent[:1850])
    _, model = trained(X, changed, time=DAY, register="m", promote=True)
    assert model.supports(0.9)


def test_a_copy_that_lacks_a_target_stays_on_the_side_of_its_row(store):
    twice = pd.concat([X[:300]] * 2), pd.concat([Y[:300], Y[:300].assign(rent=np.nan)])
    result, _ = trained(*twice, model=quick("rt"))
    assert "flatter" not in " ".join(result.summary)


def test_a_logged_prediction_may_be_missing_where_its_target_is(store):
    gaps = X.index < 500
    logged = X.join((Y + 0.5 * np.sin(Y)).add_prefix("quoted_"))
    model = quick({name: LoggedPredictions(f"quoted_{name}") for name in Y})
    rows = logged.assign(quoted_rent=logged.quoted_rent.mask(gaps)), Y.assign(rent=Y.rent[~gaps])
    assert trained(*rows, model=model)[0].metrics["food/picp"] == pytest.approx(0.9, abs=0.05)


def test_a_target_that_only_the_test_rows_have_is_refused_with_that_cause(store):
    with pytest.raises(InputError, match=r"left to train on has a value of \['rent'\]"):
        trained(X, Y.assign(rent=Y.rent[DAY >= 85]), time=DAY)


def test_force_promotes_an_update_although_the_champion_cannot_be_scored(store):
    crown(quick().fit(X[:300], Y.food[:300]))
    ipr_mlflow.log_model(quick().fit(X[["a"]][:300], Y.food[:300]), registered_model_name="m")
    rows = X[["a"]][300:400], Y.food[300:400]
    assert ipr_mlflow.update("models:/m/2", *rows, time=1, promote=True, force=True).promoted
