import numpy as np
import pytest
from scipy.stats import norm, poisson

from ipr_mlflow.monitoring.alarm import find_alarm

DAY = np.arange(365 * 24) // 24


def noise(seed, n_rows=DAY.size):
    return np.random.default_rng(seed).normal(size=n_rows)


def alarm(errors, n_calibration_rows=500, seed=0, clustering=1.0):
    """Against the distribution that so many standard normal rows would have given."""
    calibration = np.sort(noise(1000 + seed, n_calibration_rows))
    chance = np.searchsorted(calibration, errors) / n_calibration_rows
    return find_alarm(chance, chance, DAY[: len(errors)], n_calibration_rows, clustering)


@pytest.mark.parametrize("n_calibration_rows", [100, 5000])
def test_a_calm_year_seldom_raises_it(n_calibration_rows):
    assert sum(bool(alarm(noise(seed), n_calibration_rows, seed)) for seed in range(60)) <= 3


@pytest.mark.parametrize("change", [0, 300 * 24])
def test_doubled_noise_raises_it_within_200_labels(change):
    for seed in range(10):
        found = alarm(noise(seed) * np.where(np.arange(DAY.size) < change, 1, 2), seed=seed)
        assert change <= found.raised <= change + 200 - 24
        assert found.meaning == "errors are larger than expected"


@pytest.mark.parametrize(
    ("shift", "scale", "word"), [(1, 1, "higher"), (-1, 1, "lower"), (0, 0.3, "smaller")]
)
def test_it_says_what_changed_and_when(shift, scale, word):
    found = alarm(np.where(DAY < 100, noise(0), shift + scale * noise(0)))
    assert word in found.meaning
    assert DAY[found.began] == pytest.approx(100, abs=2)


def test_a_longer_file_never_changes_when_it_was_raised():
    errors = noise(0) * np.where(DAY < 50, 1, 2)
    raised = alarm(errors).raised
    assert not alarm(errors[:raised])
    assert alarm(errors[: raised + 24]).raised == raised


def test_bad_days_are_no_change_where_they_were_known_to_come():
    errors = noise(0, 365)[DAY]
    assert alarm(errors, 5000)
    assert not alarm(errors, 5000, clustering=24)


def test_counts_with_many_ties_raise_it_only_when_they_change():
    def counts_alarm(rate):
        counts = poisson.rvs(rate, size=DAY.size, random_state=0)
        return find_alarm(poisson.cdf(counts - 1, 0.2), poisson.cdf(counts, 0.2), DAY, 5000)

    assert not counts_alarm(0.2)
    assert "higher" in counts_alarm(0.6).meaning


def test_the_order_within_a_moment_does_not_matter():
    chance = np.sort(norm.cdf(noise(0)))
    assert not find_alarm(chance, chance, 0 * DAY, 5000)
