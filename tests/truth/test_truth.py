"""Every answer against a known truth. `python -m tests.truth` prints the figures."""

import pytest

from tests.truth.cases import CASES, KNOWN_MISSES, QUICK, figures_of


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[] if case in QUICK else pytest.mark.slow) for case in CASES],
    ids=str,
)
def test_every_answer_is_true_at_every_stage(case):
    misses = {key: str(figure) for key, figure in figures_of(case).items() if not figure.holds}
    assert {key: misses[key] for key in misses.keys() - KNOWN_MISSES.get(case, set())} == {}
