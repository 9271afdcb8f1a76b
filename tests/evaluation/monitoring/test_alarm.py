import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, poisson

from ipr_mlflow.evaluation.monitoring.streams import find_alarms
from ipr_mlflow.novelty.baseline import Baseline, blocks_of_time

DAY = np.arange(365 * 24) // 24


def noise(seed, n_rows=DAY.size):
    return np.random.default_rng(seed).normal(size=n_rows)


def trained(design_effect, block_size):
    return Baseline.restore({"clustering": design_effect, "block_size": block_size})


def alarms(pit_low, pit_high=None, day=DAY, by=None, baseline=None, n_rows=5000, copies=1):
    time = pd.Series(day[: len(pit_low)])
    pits = {"pit_low": pit_low, "pit_high": pit_low if pit_high is None else pit_high}
    labels = pd.DataFrame(pits).assign(block=blocks_of_time(time), copies=copies, code_effect=1)
    by = None if by is None else pd.Series(by)
    return find_alarms(labels, time, by, baseline or trained(1, 24), n_rows)


def alarm(errors, n_rows=500, seed=0, **options):
    """Against the distribution that so many standard normal rows would have given."""
    calibration = np.sort(noise(1000 + seed, n_rows))
    return alarms(np.searchsorted(calibration, errors) / n_rows, n_rows=n_rows, **options).overall


@pytest.mark.parametrize("n_calibration_rows", [100, 5000])
def test_a_calm_year_seldom_raises_it(n_calibration_rows):
    assert sum(bool(alarm(noise(seed), n_calibration_rows, seed)) for seed in range(40)) <= 2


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
    assert not found.fault.has_ended


def test_each_of_several_faults_is_told_with_its_end():
    errors = noise(0) * np.where((DAY >= 20) & (DAY < 60), 0.3, 1)
    errors += np.select([(DAY >= 100) & (DAY < 106), (DAY >= 110) & (DAY < 363)], [-9, 3])
    told = [
        (each.meaning.split()[2], *DAY[each.rows[[0, -1]]], each.has_ended)
        for each in alarm(errors).faults
    ]
    assert told == [
        ("smaller", 20, 59, True),
        ("lower", 100, 105, True),
        ("higher", 110, 362, True),
    ]
    assert not alarm(errors[DAY < 364]).fault.has_ended  # after one good day


def test_a_longer_file_never_changes_when_it_was_raised():
    errors = noise(0) * np.where(DAY < 50, 1, 2)
    raised = alarm(errors, baseline=trained(1, 5)).raised
    assert not alarm(errors[:raised], baseline=trained(1, 5))
    assert alarm(errors[: raised + 24], baseline=trained(1, 5)).raised == raised


def test_bad_days_are_no_change_where_they_were_known_to_come_but_a_run_of_them_is():
    errors = noise(0, 365)[DAY]
    assert alarm(errors, 5000)
    assert not alarm(errors, 5000, baseline=trained(24, 24))
    run = alarm(np.where((DAY >= 200) & (DAY < 206), -9, errors), 5000, baseline=trained(24, 24))
    assert 200 < DAY[run.raised] < 206


@pytest.mark.parametrize(
    "baseline", [trained(1, 1), trained(2.7, 10), trained(5.4, None), trained(1, None)]
)
def test_more_rows_a_day_than_training_had_tell_no_more_than_their_day(baseline):
    day = np.arange(300 * 40) // 300
    calm = [
        0.4**0.5 * noise(seed, 40)[day] + 0.6**0.5 * noise(seed + 99, day.size)
        for seed in range(20)
    ]
    assert sum(bool(alarm(errors, 5000, day=day, baseline=baseline)) for errors in calm) <= 1
    assert day[alarm(calm[0] - 9 * (day >= 30), 5000, day=day, baseline=baseline).raised] < 33


def test_rows_that_share_a_target_count_once():
    once = norm.cdf(noise(0, 100) + 1.5 * (np.arange(100) >= 50))
    day = np.arange(1400) // 14
    repeated = alarms(once.repeat(14), day=day, copies=14).overall
    assert day[repeated.raised] == alarms(once, day=np.arange(100)).overall.raised


def test_counts_with_many_ties_raise_it_only_when_they_change():
    def counts_alarm(rate):
        counts = poisson.rvs(rate, size=DAY.size, random_state=0)
        return alarms(poisson.cdf(counts - 1, 0.2), poisson.cdf(counts, 0.2)).overall

    assert not counts_alarm(0.2)
    assert "higher" in counts_alarm(0.6).meaning
    assert "lower" in counts_alarm(0).meaning
    assert counts_alarm(0).raised < 200


def test_the_order_within_a_moment_does_not_matter():
    assert not alarms(np.sort(norm.cdf(noise(0))), day=0 * DAY).overall


class TestStores:
    day, store = np.divmod(np.arange(365 * 40), 40)

    def alarms(self, *pits, design_effect=1):
        return alarms(*pits, day=self.day, by=self.store, baseline=trained(design_effect, 40))

    @pytest.mark.parametrize("dies", [0, 330])
    def test_one_dead_store_of_40_is_named_within_ten_days(self, dies):
        sales = poisson.rvs(5, size=self.day.size, random_state=dies)
        sales[(self.store == 7) & (self.day >= dies)] = 0
        found = self.alarms(poisson.cdf(sales - 1, 5), poisson.cdf(sales, 5))
        assert list(found.raised) == [7]
        assert dies < self.day[found.raised[7]] < dies + 10
        assert self.day[found.of_values[7].began] == dies

    @pytest.mark.parametrize(("persistence", "measured"), [(0, 1), (0.8, 5)])
    def test_calm_stores_share_the_risk_though_their_errors_persist(self, persistence, measured):
        def calm(seed):
            errors = noise(seed, self.day.size).reshape(-1, 40)
            for day in range(1, len(errors)):
                errors[day] = (
                    persistence * errors[day - 1] + (1 - persistence**2) ** 0.5 * errors[day]
                )
            return self.alarms(norm.cdf(errors.ravel()), design_effect=measured)

        assert sum(bool(each.overall or each.raised) for each in map(calm, range(20))) <= 1


def test_a_stores_equal_errors_count_once_from_the_first_day_but_a_dead_region_shows_on_it():
    day, store = np.divmod(np.arange(80).repeat(14), 40)
    pits = np.where(store == 0, 0.99, norm.cdf(noise(0, 80)).repeat(14))  # two unlucky days
    assert not alarms(pits, day=day, by=store).raised
    region = np.arange(400) % 4
    pits = norm.cdf(noise(0, 400) - 9 * (region == 2))
    assert list(alarms(pits, day=0 * region, by=region).raised) == [2]


def test_one_of_ten_thousand_series_is_found():
    day, series = np.divmod(np.arange(20 * 10_000), 10_000)
    errors = noise(0, day.size) - 9 * ((series == 1234) & (day >= 8))
    assert list(alarms(norm.cdf(errors), day=day, by=series).raised) == [1234]
