import numpy as np
import pytest

from ipr_mlflow.columns.timeline import Stamps
from ipr_mlflow.forecasts.history import HALF_LIVES, History, Labels
from ipr_mlflow.forecasts.rhythm import Rhythm
from ipr_mlflow.forecasts.sums import LIMIT


def ragged_labels(seed=0, n_times=60):
    """Five series with three horizons, a third of whose rows are missing, in no order.

    A few forecasts and actuals are wild.
    """
    random = np.random.default_rng(seed)
    series, cutoff, horizon = np.indices((5, n_times, 3)).reshape(3, -1)
    rows = random.permutation(len(series))[: 2 * len(series) // 3]
    stamps = Stamps(series.astype(np.uint64), cutoff + horizon + 1.0, cutoff + 0.0, "numbers")
    values = random.normal(50, 2, (2, len(rows)))
    values *= np.where((random.random(values.shape) < 0.02) & (cutoff[rows] > 5), 100, 1)
    return Labels(stamps[rows], *values)


def by_definition(labels, chosen, cutoff):
    """The weight and the four means, time by time. No label here is passed over."""
    labels = labels[chosen & (labels.stamps.time <= cutoff)]
    sums, last = np.zeros((6, len(HALF_LIVES))), -np.inf
    for time in np.unique(labels.stamps.time):
        sums, last = sums * 0.5 ** ((time - last) / HALF_LIVES), time
        rms = np.sqrt(sums[5] / sums[0]) if sums.any() else np.full(len(HALF_LIVES), np.inf)
        added, now = [], labels[labels.stamps.time == time]
        for forecast, actual in zip(now.prediction, now.target, strict=True):
            kept = np.minimum(LIMIT * np.maximum(rms, rms[-1]) / abs(actual - forecast), 1)
            smaller = min(forecast, actual)
            f, y = smaller + kept * (forecast - smaller), smaller + kept * (actual - smaller)
            added.append([f**0, abs(y - f), y - f, f, y, (y - f) ** 2])
        sums = sums + np.mean(added, axis=0)
    if not sums.any():
        return sums[:5]
    return np.vstack([sums[0] * 0.5 ** ((cutoff - last) / HALF_LIVES), sums[1:5] / sums[0]])


def flat(past):
    actuals = past.of_actuals
    return np.array([*past.of_series, *past.of_horizon, *actuals.recent, *actuals[1:]])


def history_of(labels):
    return History.from_labels(Rhythm.from_stamps(labels.stamps), labels)


def test_each_row_gets_the_decayed_means_up_to_its_cutoff():
    labels = ragged_labels()
    stamps, past = labels.stamps, history_of(labels).as_of(labels.stamps)
    for row in range(0, len(stamps), 7):
        series = stamps.series == stamps.series[row]
        horizon = series & (stamps.horizon == stamps.horizon[row])
        for recent, chosen in [(past.of_series, series), (past.of_horizon, horizon)]:
            expected = by_definition(labels, chosen, stamps.cutoff[row])
            np.testing.assert_allclose(np.array(recent)[:, row], expected, atol=1e-12)


def test_nights_in_any_order_with_corrections_give_the_history_of_one_file():
    labels = ragged_labels()
    whole, time = history_of(labels), labels.stamps.time
    nightly = History.from_labels(whole.rhythm, labels[time <= 20]).settled()
    for night in range(21, 64, 2):
        mistyped = labels[time == night + 1]
        nightly = nightly.with_labels(mistyped.but(target=mistyped.target + 1e6)).settled()
        nightly = nightly.with_labels(labels[time == night]).settled()  # a day late
        nightly = nightly.with_labels(labels[time <= night + 1]).settled()  # and all again
    recent = labels.stamps[labels.stamps.cutoff >= 55]
    np.testing.assert_allclose(flat(nightly.as_of(recent)), flat(whole.as_of(recent)), atol=1e-12)


def test_the_state_does_not_grow_with_time():
    short, long = (history_of(ragged_labels(n_times=n)).settled() for n in (60, 600))
    assert len(long.open.target) == pytest.approx(len(short.open.target), rel=0.25)
    assert (len(long.by_series.key), len(long.by_horizon.key)) == (5, 15)


def test_a_cutoff_before_the_open_labels_gets_no_history_rather_than_a_later_one():
    labels = ragged_labels()
    old = labels.stamps[labels.stamps.cutoff < 40]
    assert not np.any(flat(history_of(labels).settled().as_of(old)))


def test_a_wild_time_is_not_the_latest_and_changes_no_history():
    labels = ragged_labels()
    history, first = history_of(labels).settled(), labels[np.arange(1)]
    wild = first.but(stamps=first.stamps.but(time=np.array([6_000.0])))
    after = history.with_labels(wild).settled()
    assert after.latest == history.latest == labels.stamps.time.max()
    recent = labels.stamps[labels.stamps.cutoff >= 55]
    np.testing.assert_allclose(flat(after.as_of(recent)), flat(history.as_of(recent)), atol=1e-12)
