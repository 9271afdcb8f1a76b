import numpy as np
import pytest

from ipr_mlflow import InputError
from ipr_mlflow.evaluation.assessment.other_scale import check_scale

RANDOM = np.random.default_rng(0)
SIGNAL, NOISE = RANDOM.normal(size=(2, 500))
MEAN_LOG, PRICE = 12 + 0.4 * SIGNAL, np.exp(12 + 0.4 * SIGNAL + 0.2 * NOISE)
CLAIMS = np.where(RANDOM.random(500) < 0.05, np.exp(8 + NOISE), 0)

OTHER_SCALES = {
    "logarithms": (MEAN_LOG, PRICE, "are its logarithm"),
    "logarithms of small targets": (MEAN_LOG - 11, PRICE / np.exp(11), "are its logarithm"),
    "decimal logarithms": (MEAN_LOG / np.log(10), PRICE, "wrap the model"),
    "thousands": (np.exp(MEAN_LOG) / 1000, PRICE, "wrap the model"),
    "cents": (np.exp(MEAN_LOG) * 100, PRICE, "wrap the model"),
    "standardised": (SIGNAL, PRICE, "wrap the model"),
    "thousands around zero": (SIGNAL, 1000 * (SIGNAL + NOISE), "wrap the model"),
}
SAME_SCALES = {
    "a good model": (np.exp(MEAN_LOG), PRICE),
    "prices have doubled": (np.exp(MEAN_LOG), 2 * PRICE),
    "a bias of many errors": (300 + SIGNAL, 310 + SIGNAL + NOISE),
    "a weak model around zero": (0.05 * SIGNAL, 0.05 * SIGNAL + NOISE),
    "the mean of rare claims": (np.full(500, CLAIMS.mean()), CLAIMS),
    "the median of rare claims": (np.zeros(500), CLAIMS),
}


@pytest.mark.parametrize(
    ("prediction", "target", "remedy"), OTHER_SCALES.values(), ids=OTHER_SCALES
)
def test_another_scale_is_refused(prediction, target, remedy):
    with pytest.raises(InputError, match=remedy):
        check_scale(prediction, target)


@pytest.mark.parametrize(("prediction", "target"), SAME_SCALES.values(), ids=SAME_SCALES)
def test_a_poor_or_biased_model_is_not(prediction, target):
    assert check_scale(prediction, target) is None


def test_log_target_for_a_model_in_the_targets_units_is_refused():
    with pytest.raises(InputError, match="Leave it out"):
        check_scale(np.exp(10 + SIGNAL), 10 + SIGNAL, log_target=True)
