"""The hook through which an old model's state becomes today's."""

from types import SimpleNamespace

import pandas as pd

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.storage import legacy
from tests.samples import line
from tests.storage.test_saved_models import unpacked


def test_every_upgrade_sees_a_field_that_the_class_has_lost(monkeypatch):
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(*line())
    old = ReliabilityRegressor.restore(model.stored() | {"lost_": "price"})
    first = SimpleNamespace(upgrade=lambda state, settings: {"target_name": settings.outcome})
    second = SimpleNamespace(
        upgrade=lambda state, settings: {"target_name": f"{state['target_name']} {state['lost']}"}
    )
    monkeypatch.setattr(legacy, "areas", lambda: [first, SimpleNamespace(), second])
    today = legacy.upgraded(old)
    assert today.target_name_ == "lr price"
    assert not hasattr(today.fitted_, "lost")


def test_a_model_of_format_1_keeps_its_rule_for_labels(tmp_path):
    model = unpacked("format_1/auto_named", tmp_path)
    for reader in model.fitted_.reader, legacy.upgraded(model).fitted_.reader:
        columns = [
            c for c in reader.schema.columns + reader.encoder.columns if c.kind == "category"
        ]
        assert columns
        for column in columns:
            assert column.labels(pd.Series(["NA", "?"])).tolist() == ["", "?"]
