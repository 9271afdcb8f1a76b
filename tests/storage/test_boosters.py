"""Trees from a newer XGBoost give their answers on an older one, or are refused.

The files are as XGBoost 3.5.0 wrote them: four stumps on y = 1 + x², for x from 0 to 3.
"""

from pathlib import Path

import numpy as np
import pytest
import xgboost
from packaging.version import Version

from ipr_mlflow import InputError
from ipr_mlflow.learners.trees import Trees

SAVED = Path(__file__).parent / "saved" / "xgboost_3_5"
ENDS = np.array([[0.0], [3.0]])


def trees(name):
    return Trees.from_file((SAVED / f"{name}.ubj").read_bytes())


@pytest.mark.parametrize(
    ("name", "answers"), [("squared", [2.437032, 6.520110]), ("poisson", [2.168368, 6.173934])]
)
def test_a_loss_without_settings_is_read(name, answers):
    assert trees(name).predict(ENDS) == pytest.approx(answers)
    assert Trees.from_file(trees(name).model) == trees(name)


def test_dropout_is_never_ignored():
    if Version(xgboost.__version__) >= Version("3.5"):
        assert trees("dart").predict(ENDS) == pytest.approx([2.658926, 6.626467])
    else:
        with pytest.raises(InputError, match=r"requirements\.txt"):
            trees("dart").predict(ENDS)


def test_an_unknown_objective_names_the_remedy():
    unknown = Trees(trees("squared").model.replace(b"squarederror", b"futureserror"))
    with pytest.raises(InputError, match=f"XGBoost {xgboost.__version__} cannot read"):
        unknown.predict(ENDS)
