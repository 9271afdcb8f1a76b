"""Every answer against a known truth. `python -m tests.truth` prints the figures."""

import pytest

from tests.samples import assert_same
from tests.truth.cases import CASES, KNOWN_MISSES, QUICK, figures_of
from tests.truth.stages import QUANTILES, fitted, saved


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[] if case in QUICK else pytest.mark.slow) for case in CASES],
    ids=str,
)
def test_every_answer_is_true_at_every_stage(case):
    known = KNOWN_MISSES.get(case, {})
    misses = {
        key: str(figure)
        for key, figure in figures_of(case).items()
        if not figure.holds and abs(figure.gap) > known.get(key, 0)
    }
    assert misses == {}

    X = case.table(2).X
    asked = {"quantiles": QUANTILES, "corrected": True}
    assert_same(*(stage(case).predict_reliability(X, **asked) for stage in (saved, fitted)))
    assert_same(*(stage(case).predict_total(X) for stage in (saved, fitted)))
