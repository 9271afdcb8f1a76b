"""Older formats are frozen, behind a list of migrations."""

import pandas as pd

from ipr_mlflow.core.parts import PARTS, EstimatorPart, Part
from ipr_mlflow.storage import FORMAT_VERSION, legacy
from tests.storage.test_saved_models import unpacked


def test_each_format_has_its_migrations():
    assert list(legacy.MIGRATIONS) == list(range(2, FORMAT_VERSION))


def test_no_frozen_part_derives_from_a_live_class():
    frozen = [part for part in PARTS.values() if ".legacy." in part.__module__]
    bases = {base for part in frozen for base in part.__mro__} - {Part, EstimatorPart, object}
    assert len(frozen) > 15
    assert [base.__name__ for base in bases if ".legacy." not in base.__module__] == []


def test_a_model_of_format_1_keeps_its_rule_for_labels(tmp_path):
    reader = unpacked("format_1/auto_named", tmp_path).fitted_.reader
    columns = [c for c in reader.schema.columns + reader.encoder.columns if c.kind == "category"]
    assert columns
    for column in columns:
        assert column.labels(pd.Series(["NA", "?"])).tolist() == ["", "?"]
