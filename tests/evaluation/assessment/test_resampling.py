import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest, sem

from ipr_mlflow.evaluation.resampling import Bootstrap, slices_of_time


def lingering(rng, n_rows, memory=0.9):
    """A standard normal series in which each value keeps this much of the last."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n_rows + 100))[100:]


def holds(found, truth):
    return found.low <= truth <= found.high


@pytest.mark.parametrize("n_rows", [200, 200_000])
def test_range_of_a_mean_matches_the_standard_error(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows)
    found = Bootstrap.from_errors(values).mean(values)
    assert found.value == pytest.approx(values.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * sem(values), rel=0.12)


@pytest.mark.parametrize("hits", [0, 31, 40])
def test_share_of_independent_rows_is_the_exact_binomial_range(hits):
    flags = np.arange(40) < hits
    found = Bootstrap.from_errors(flags).share(flags)
    assert found[1:] == pytest.approx(binomtest(hits, 40).proportion_ci())


def test_copies_in_a_group_add_no_certainty():
    values = np.random.default_rng(0).normal(size=50)
    copies, groups = np.repeat(values, 20), np.repeat(np.arange(50), 20)
    grouped = Bootstrap.from_errors(copies, groups=groups)
    assert grouped.mean(copies) == pytest.approx(Bootstrap.from_errors(values).mean(values))
    single = Bootstrap.from_errors(values).share(values > 0)
    assert grouped.share(copies > 0) == pytest.approx(single, abs=0.02)


def test_contrast_is_the_mean_inside_over_the_overall_mean():
    values = np.tile([1.0, 1.0, 1.0, 5.0], 50)
    found = Bootstrap.from_errors(values).contrast(values, values > 1)
    assert found.low < found.value == 2.5 < found.high


def test_periods_are_consecutive_and_longer_when_errors_linger():
    rng = np.random.default_rng(0)
    time = rng.permutation(3000)
    calm = Bootstrap.from_errors(rng.normal(size=3000), time=time)
    slow = Bootstrap.from_errors(lingering(rng, 3000, 0.98)[time], time=time)
    assert slow.n_resampled < calm.n_resampled / 2
    assert np.count_nonzero(np.diff(slow.blocks[np.argsort(time)])) == slow.n_resampled - 1


def test_equal_times_stay_together():
    slices = slices_of_time(pd.Series([3, 1, 1, 2, 1, 1, 3, 4]), 4)
    assert slices.tolist() == [2, 0, 0, 1, 0, 0, 2, 2]


def test_four_groups_give_no_range():
    values = np.arange(400.0)
    bootstrap = Bootstrap.from_errors(values, groups=values % 4)
    assert not bootstrap.mean(values).known
    assert not bootstrap.share(values > 100).known


@pytest.mark.parametrize(
    ("given", "message"),
    [({"time": [1, 2]}, "each of the 3 rows"), ({"groups": ["a", None, "b"]}, "missing in row 1")],
)
def test_mistakes(given, message):
    with pytest.raises(ValueError, match=message):
        Bootstrap.from_errors(np.ones(3), **given)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_rows", "structure", "told"),
    [
        (100, "rows", True),
        (1000, "groups", True),
        (1000, "groups", False),
        (2000, "time", True),
        (2000, "time", False),
        (168, "time", True),
    ],
)
def test_ranges_hold_the_truth_if_told_what_errs_together(n_rows, structure, told):
    held = []
    for seed in range(200):
        rng, rows = np.random.default_rng(seed), np.arange(n_rows)
        residual, given = rng.normal(size=n_rows), {}
        if structure == "groups":
            residual = (residual + rng.normal(size=20)[rows % 20]) / np.sqrt(2)
            given = {"groups": rows % 20}
        if structure == "time":
            residual, given = lingering(rng, n_rows), {"time": rows}
        error = np.abs(residual)
        bootstrap = Bootstrap.from_errors(error, seed=seed, **(given if told else {}))
        mae, coverage = bootstrap.mean(error), bootstrap.share(error < 1.645)
        held.append([holds(mae, np.sqrt(2 / np.pi)), holds(coverage, 0.9)])
    rates = np.mean(held, axis=0)
    print(f"\n{n_rows} rows, {structure}, {told=}: MAE and coverage held {rates}")
    assert (rates > 0.87).all() if told else (rates < 0.8).all()


def test_weights_count_as_copies_in_the_value_but_add_no_certainty():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=300), rng.choice([1, 20], 300, p=[0.9, 0.1])
    weighted, plain = (
        Bootstrap.from_errors(values, sample_weight=weights),
        Bootstrap.from_errors(values),
    )
    for measure, column in [("mean", values), ("share", values > 0)]:
        ours, theirs = (getattr(bootstrap, measure)(column) for bootstrap in (weighted, plain))
        assert ours.value == pytest.approx(np.repeat(column, weights).mean())
        assert ours.high - ours.low > 1.5 * (theirs.high - theirs.low)


def test_weighted_ranges_hold_the_truth():
    held = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        weights = np.exp(rng.uniform(0, 5, 200))
        flags = rng.random(200) < 0.9
        held.append(holds(Bootstrap.from_errors(flags, sample_weight=weights).share(flags), 0.9))
    assert np.mean(held) >= 0.9
