import pytest

from ipr_mlflow import InputError
from ipr_mlflow.evaluation.monitoring.conditions import Condition

METRICS = {"picp": 0.85, "alarm": 1.0}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("picp<0.85", [False]),
        (" picp <= 85% ", [True]),
        ("picp>.8, alarm==0", [True, False]),
        (["alarm", "picp>=9e-1"], [True, False]),
        (None, []),
    ],
)
def test_conditions(text, holds):
    assert [bool(condition.met_by(METRICS)) for condition in Condition.parse_all(text)] == holds


@pytest.mark.parametrize("text", ["", "picp<", "picp<0,85", "0.85>picp", "picp<nan", "pcip<1"])
def test_mistakes(text):
    with pytest.raises(InputError, match="fail_if"):
        [condition.met_by(METRICS) for condition in Condition.parse_all(text)]
