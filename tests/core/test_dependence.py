from itertools import permutations

import numpy as np
import pytest

from ipr_mlflow.core.dependence import (
    design_effect,
    effective_count,
    intraclass_correlation,
    pair_sum,
)


def test_the_pair_sum_is_that_of_a_loop_over_pairs():
    values, blocks = np.array([1.0, -2, 3, 5, 0.5, 7]), np.array(list("abacab"))
    pairs = [(i, j) for i, j in permutations(range(6), 2) if blocks[i] == blocks[j]]
    assert pair_sum(values, blocks) == pytest.approx(sum(values[i] * values[j] for i, j in pairs))


@pytest.mark.parametrize("correlation", [0, 0.1, 0.6])
def test_a_known_correlation_and_its_design_effect_are_found(correlation):
    random, blocks = np.random.default_rng(0), np.arange(4000).repeat(10)
    errors = random.normal(0, correlation**0.5, 4000)[blocks]
    errors += random.normal(0, (1 - correlation) ** 0.5, len(blocks))
    assert intraclass_correlation(3 * errors, blocks) == pytest.approx(correlation, abs=0.02)
    assert design_effect(3 * errors, blocks) == pytest.approx(1 + 9 * correlation, rel=0.07)


def test_rows_that_are_alone_or_without_error_are_independent():
    for errors, blocks in [(np.ones(3), np.arange(3)), (np.zeros(3), np.zeros(3))]:
        assert (intraclass_correlation(errors, blocks), design_effect(errors, blocks)) == (0, 1)


def test_rows_without_weight_do_not_count():
    assert effective_count(np.array([2.0, 2, 0])) == 2
