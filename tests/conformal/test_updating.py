import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import InputError
from ipr_mlflow.conformal.updating import HORIZON, Updates


def fresh(n_rows=2000):
    """Fitted on standard normal scores."""
    return Updates(norm.ppf(np.arange(1, n_rows + 1) / (n_rows + 1)), np.ones(n_rows))


def feed(updates, scores, time=None, rows=None):
    rows = scores.view(np.uint64) if rows is None else rows
    return updates.take(rows, scores, np.abs(scores), np.full(len(scores), 0.798), time)


def quantiles(updates, *levels):
    return updates.scores(999)[np.round(1000 * np.array(levels)).astype(int) - 1]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def replay(days):
    """Whether each score fell in the 90% interval of its day, with labels two days late."""
    updates, covered = fresh(), []
    for day, scores in enumerate(days):
        if day >= 2:
            feed(updates, days[day - 2], day - 2)
        low, high = quantiles(updates, 0.05, 0.95)
        covered.append((low <= scores) & (scores <= high))
    return updates, np.array(covered)


def test_it_starts_as_fitted():
    updates = fresh()
    np.testing.assert_allclose(quantiles(updates, 0.05, 0.5), [-1.645, 0], atol=0.01)
    np.testing.assert_allclose(updates.move(noise(50)), noise(50))


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0, 2), (0, 0.3), (50, 1)])
def test_one_batch_brings_every_quantile_to_the_new_truth(shift, scale):
    updates, scores, levels = fresh(), shift + scale * noise(2500), (0.05, 0.25, 0.5, 0.75, 0.95)
    feed(updates, scores)
    reached = norm.cdf(quantiles(updates, *levels), shift, scale)
    np.testing.assert_allclose(reached, levels, atol=0.025)
    assert updates.error_ratio == pytest.approx(np.abs(scores).mean() / 0.798, rel=0.06)
    assert updates.move(np.zeros(1)) == pytest.approx(shift, abs=0.1 * scale)


def test_coverage_returns_within_500_labels_of_doubled_noise():
    _, covered = replay(noise(80, 24) * np.where(np.arange(80) < 40, 1, 2)[:, None])
    assert covered[40:42].mean() < 0.75
    assert covered[50:60].mean() > 0.85
    assert covered[60:].mean() == pytest.approx(0.9, abs=0.04)


def test_it_keeps_up_with_a_trend():
    _, covered = replay(noise(120, 24) + 0.1 * np.arange(120)[:, None])
    assert covered.mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("share", [0, 0.3])
def test_it_measures_the_error_that_a_days_rows_share(share):
    days = noise(120, 21)
    updates, _ = replay(np.sqrt(1 - share) * days[:, 1:] + np.sqrt(share) * days[:, :1])
    assert updates.shared == pytest.approx(share, abs=0.02 + share / 3)


def test_a_mistyped_label_changes_next_to_nothing():
    clean, mistyped = fresh(), fresh()
    for updates, last in ((clean, 0.5), (mistyped, 1e9)):
        feed(updates, np.append(noise(99), last), np.arange(100))
    np.testing.assert_allclose(quantiles(mistyped, 0.999), quantiles(clean, 0.999), rtol=0.05)
    assert mistyped.error_ratio == pytest.approx(clean.error_ratio, rel=0.02)


@pytest.mark.parametrize("time", [None, np.arange(300) // 10])
def test_labels_sent_twice_count_once(time):
    updates, scores = fresh(), 2 * noise(300)
    assert feed(updates, scores, time) == (300, 0, 0)
    before = updates.scores(99)
    assert feed(updates, scores[100:], None if time is None else time[100:]) == (0, 200, 0)
    np.testing.assert_array_equal(updates.scores(99), before)


def test_equal_rows_differ_by_time_and_by_occurrence():
    updates = fresh()
    assert feed(updates, np.ones(2), 1) == (2, 0, 0)
    assert feed(updates, np.ones(3), 1) == (1, 2, 0)
    assert feed(updates, np.ones(1), 2) == (1, 0, 0)


def test_the_order_of_rows_in_a_call_does_not_matter():
    scores, time = noise(500) * np.linspace(1, 3, 500), np.arange(500) // 50
    in_order, by_score, order = fresh(), fresh(), np.argsort(scores)
    feed(in_order, scores, time)
    feed(by_score, scores[order], time[order])
    np.testing.assert_array_equal(by_score.scores(99), in_order.scores(99))


def test_late_labels_do_not_pass_for_recent_ones():
    updates, scores = fresh(), noise(1500)
    feed(updates, 3 * scores[:1000], 100 + np.arange(1000) // 20)
    feed(updates, scores[1000:], np.arange(500) // 20)
    assert 2 * norm.cdf(quantiles(updates, 0.95), 0, 3) - 1 == pytest.approx(0.9, abs=0.05)


def test_one_label_at_a_time_ends_near_one_batch():
    singly, at_once, scores = fresh(), fresh(), 2 * noise(400)
    feed(at_once, scores, np.arange(400))
    for moment in range(400):
        feed(singly, scores[moment : moment + 1], moment)
    np.testing.assert_allclose(singly.scores(19), at_once.scores(19), atol=0.25)


def test_the_state_is_bounded_and_older_labels_are_counted():
    updates, scores = fresh(), noise(2 * HORIZON + 5)

    def size():
        return sum(np.asarray(value).nbytes for value in vars(updates).values())

    feed(updates, scores[:HORIZON], 10 + np.arange(HORIZON))
    full = size()
    feed(updates, scores[HORIZON:-5], 10 + HORIZON + np.arange(HORIZON))
    assert size() == full
    with pytest.warns(UserWarning, match="Skipped 5 labels"):
        assert feed(updates, scores[-5:], np.arange(5)) == (0, 0, 5)


def test_a_day_is_the_same_however_it_is_written():
    updates, days = fresh(), pd.date_range("2024-03-01", periods=3)
    feed(updates, noise(3), days)
    for written in (days.astype(str), days.date, days.to_period(), days.tz_localize("UTC")):
        assert feed(updates, noise(3), written).repeated == 3


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ([1, 2], "each of the 3 rows"),
        ([1, None, 3], "missing in row 1"),
        (["a", "b", "c"], "must hold numbers, or dates"),
        ("2024-01-01", "earlier updates gave numbers"),
    ],
)
def test_mistakes_in_time(time, message):
    feed(updates := fresh(), noise(5), 1)
    with pytest.raises(InputError, match=message):
        feed(updates, noise(3), time)


def test_exact_predictions_stay_exact():
    updates = Updates(np.zeros(100), np.ones(100))
    for day in range(5):
        updates.take(np.arange(30), np.zeros(30), np.zeros(30), np.zeros(30), day)
    assert not updates.scores(99).any()
    assert updates.error_ratio == 1
