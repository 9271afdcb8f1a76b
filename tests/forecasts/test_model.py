import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from ipr_mlflow import InputError, Timeline, load_model, save_model
from ipr_mlflow.serving.pyfunc import input_example
from tests.forecasts.logs import day, fitted, held, inputs, stores, unfitted

LOG = stores(n_stores=30, n_cutoffs=70)
KNOWN, NEXT = LOG[LOG.date <= day(50)], LOG[LOG.cutoff == day(50)]


@pytest.fixture(scope="module")
def start():
    return fitted(KNOWN)


@pytest.fixture
def model(start):
    return start.without_updates()  # a copy


def nightly(model, log, days):
    for number in days:
        arrived, asked = log[log.date == day(number)], log[log.cutoff == day(number)]
        yield model.update(inputs(arrived), arrived.actual).predict_reliability(inputs(asked))


def test_each_series_gets_the_width_of_its_own_noise(model):
    answers = pd.concat(nightly(model, LOG, range(51, 70)))
    rows = LOG.loc[answers.index]
    assert held(rows, answers).mean() == pytest.approx(0.9, abs=0.03)
    width = (answers.upper - answers.lower) / (2 * 1.645 * rows["std"])
    # Some 30 independent days tell a store's noise to 14%. Stores of one size differ by 80%.
    misses = np.log(width.groupby(rows.store).mean())
    assert np.sqrt(np.mean(misses**2)) < 0.2
    assert not answers.unfamiliar.any()


@pytest.mark.slow
def test_the_history_follows_one_series_whose_errors_grow(model):
    grown = LOG.actual.where(LOG.store != "S07", 5 * LOG.actual - 4 * LOG.forecast)
    log = LOG.assign(actual=LOG.actual.where(LOG.date <= day(50), grown))
    before, *_, after = (
        (answers.upper - answers.lower).groupby(LOG.store).mean()
        for answers in nightly(model, log, range(50, 70))
    )
    assert (after / before)["S07"] > 2
    assert (after / before).drop("S07").max() < 1.6


def test_a_new_series_is_covered_from_its_first_day_by_a_wider_interval(model):
    new = stores(n_stores=400, n_cutoffs=51, seed=1).query("cutoff == cutoff.max()")
    new = new.assign(store="new " + new.store)
    answers = model.predict_reliability(inputs(new))
    assert 0.87 < held(new, answers).mean() < 0.97
    known, renamed = (
        model.predict_reliability(inputs(NEXT).assign(store=names)).eval("upper - lower")
        for names in (NEXT.store, "new")
    )
    assert (renamed / known).median() > 1.5


def test_a_request_may_leave_out_the_cutoff(model):
    X = inputs(NEXT)
    expected = model.predict_reliability(X)
    some = X.cutoff.where(X.index % 2 == 0)
    for request in (X.drop(columns="cutoff"), X.assign(cutoff=None), X.assign(cutoff=some)):
        pd.testing.assert_frame_equal(model.predict_reliability(request), expected)
    assert model.predict_total(X.drop(columns="cutoff")).equals(model.predict_total(X))


def test_a_mistyped_date_does_not_become_the_cutoff(model):
    wild = NEXT.head(1).assign(date=pd.Timestamp("2052-02-26"))
    model.update(inputs(wild), wild.actual)
    assert not model.predict_reliability(inputs(NEXT).drop(columns="cutoff")).unfamiliar.any()


@pytest.mark.parametrize(
    ("cutoff", "date", "reason"),
    [
        (50, 54, ""),
        (50, 55, "its horizon of 5 days is beyond the longest in training, 4 days"),
        (52, 53, ""),
        (60, 61, "the history is stale: its series' last label is of 2025-02-25"),
        (49, 51, "its cutoff precedes labels that the model has learned, up to 2025-02-25"),
    ],
)
def test_unfamiliar_rows_say_why(model, cutoff, date, reason):
    row = inputs(NEXT).head(1).assign(cutoff=day(cutoff), date=day(date))
    answer = model.predict_reliability(row, reasons=2).iloc[0]
    assert (answer.unfamiliar, answer.unfamiliar_reason) == (bool(reason), reason)


@pytest.mark.parametrize("factor", [0, 100])
def test_a_forecast_far_from_its_series_is_unfamiliar(model, factor):
    rows = inputs(NEXT).assign(forecast=NEXT.forecast * factor)
    answers = model.predict_reliability(rows)
    assert answers.unfamiliar.mean() > 0.9
    (reason,) = model.fitted_.unfamiliar_reasons(rows[answers.unfamiliar].head(1))
    assert "is far from its series' recent actuals" in reason


def test_the_example_request_is_familiar(model):
    example = input_example(model).assign(store="new")
    assert list(example) == ["store", "date", "forecast"]
    assert not model.predict_reliability(example).unfamiliar.any()
    with pytest.raises(InputError, match=r"\['date'\]. Add them, with a value in every row"):
        model.predict(example.drop(columns="date"))


def test_a_corrected_actual_replaces_the_wrong_one(model):
    arrived, asked = LOG[LOG.date == day(51)], inputs(LOG[LOG.cutoff == day(51)])
    right = model.without_updates().update(inputs(arrived), arrived.actual)
    model.update(inputs(arrived), arrived.actual.where(arrived.store != "S03", 1e6))
    assert model.update(inputs(arrived), arrived.actual).intake_ == (4, len(arrived) - 4, 0)
    pd.testing.assert_frame_equal(*(each.predict_reliability(asked) for each in (model, right)))


def test_labels_that_it_knows_change_nothing(model):
    state = model.fitted_
    assert model.update(inputs(KNOWN), KNOWN.actual).intake_.learned == 0
    assert model.fitted_ is state


def test_without_updates_answers_as_fitted(model, start):
    list(nightly(model, LOG, [51, 60, 69]))
    answers = (m.predict_reliability(inputs(NEXT)) for m in (start, model.without_updates()))
    pd.testing.assert_frame_equal(*answers)


def test_order_copies_text_dates_and_unknown_actuals_do_not_matter(start):
    log = LOG.assign(actual=LOG.actual.where(LOG.date <= day(50)))
    log = pd.concat([log, log.head(99)]).sample(frac=1, random_state=0)
    as_text = fitted(log.astype({"date": str, "cutoff": str}))
    answers = (each.predict_reliability(inputs(NEXT)) for each in (start, as_text))
    pd.testing.assert_frame_equal(*answers)


@pytest.mark.parametrize("frequency", ["MS", "ME", "B", "h", "W", None])
def test_any_calendar_with_gaps_and_series_that_start_or_end_midway(frequency):
    log = LOG.sample(frac=0.8, random_state=0)
    log = log[~((log.store < "S05") & (log.cutoff < day(30)))]
    log = log[~((log.store > "S25") & (log.date > day(20)))]
    times = pd.date_range("2015-01-01", periods=80, freq=frequency) if frequency else np.arange(80)
    log = log.assign(**{n: times[(log[n] - day(0)).dt.days] for n in ("date", "cutoff")})
    model, test = fitted(log[log.date <= times[50]]), log[log.cutoff >= times[50]]
    answers = model.knowing(inputs(log), log.actual).predict_reliability(inputs(test))
    assert held(test, answers).mean() == pytest.approx(0.9, abs=0.04)
    assert answers.unfamiliar.mean() < 0.01


@pytest.mark.parametrize("series", [None, ["region", "store"]])
def test_without_a_cutoff_all_earlier_times_were_known(series):
    log = stores(6 if series else 1, 400, 1).drop(columns="cutoff")
    log = log.assign(region=log.store < "S03", store=log.store.str[1:].astype(int) % 3)
    model = fitted(log[log.date <= day(300)], timeline=Timeline("date", series))
    test = log[log.date > day(300)]
    answers = model.knowing(inputs(test), test.actual).predict_reliability(inputs(test))
    width = (answers.upper - answers.lower) / (2 * 1.645 * test["std"])
    assert width.groupby(test["std"]).mean().between(0.8, 1.25).all()
    assert not answers.unfamiliar.any()
    assert model.predict_reliability(inputs(test)).unfamiliar[test.date > day(303)].all()


@pytest.mark.slow
def test_our_own_learner_forecasts():
    model = fitted(KNOWN, "constant", "lr", cv=3)
    answers = pd.concat(nightly(model, LOG, range(51, 70)))
    assert held(LOG.loc[answers.index], answers).mean() == pytest.approx(0.9, abs=0.04)


def test_a_series_that_our_learner_does_not_know_is_covered_too():
    model = fitted(KNOWN.drop(columns="forecast"), "constant", "lr", cv=2)
    answers = model.predict_reliability(inputs(NEXT).assign(store="new"))
    assert answers.unfamiliar.all()
    assert held(NEXT, answers).mean() > 0.85


def test_conformalize_brings_the_history_up_to_date(model):
    fresh, asked = LOG[LOG.date.between(day(51), day(65))], LOG[LOG.cutoff == day(65)]
    assert model.conformalize(inputs(fresh), fresh.actual).n_calibration_rows_ == len(fresh)
    assert not model.predict_reliability(inputs(asked)).unfamiliar.any()


def test_explanations_add_up(model):
    X = inputs(NEXT).head(3)
    explained = model.explain(X).sum(axis=1)
    np.testing.assert_allclose(explained, model.predict_reliability(X).expected_error)


def test_it_is_saved_with_its_history(model, tmp_path):
    list(nightly(model, LOG, [51]))
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert clone(loaded).timeline == loaded.timeline_ == model.timeline
    pd.testing.assert_frame_equal(*(next(nightly(each, LOG, [52])) for each in (model, loaded)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cutoff": day(2)}, "Row 5 has cutoff = 2025-01-08 and date = 2025-01-08, but"),
        ({"date": day(1)}, "Rows 4 and 5 agree in .* but have the targets"),
        ({"date": None}, "'date' is missing in row 5"),
        ({"store": None}, "series in 'store' is missing in row 5"),
    ],
)
def test_a_faulty_row_is_refused_by_name(model, change, message):
    log = KNOWN.copy()
    log.loc[5, list(change)] = list(change.values())
    for learn in (unfitted().fit, model.update):
        with pytest.raises(InputError, match=message):
            learn(inputs(log), log.actual)


@pytest.mark.parametrize(
    ("settings", "log", "message"),
    [
        ({"timeline": Timeline("day")}, KNOWN, r"names \['day'\], but the columns are"),
        ({"timeline": Timeline("date", "date")}, KNOWN, "a different column for each role"),
        ({"timeline": "date"}, KNOWN, "must be a Timeline"),
        ({"reliability": "variance"}, KNOWN, "cannot read a series' history"),
        ({}, KNOWN.assign(cutoff=3), "'date' holds dates, but 'cutoff' holds numbers"),
        ({}, KNOWN.assign(date="soon"), "'date' of the timeline is faulty"),
        ({}, KNOWN.assign(date=202501, cutoff=202412), "dates written as numbers"),
        ({}, NEXT, "too few cutoffs"),
    ],
)
def test_a_faulty_timeline_is_refused(settings, log, message):
    with pytest.raises(InputError, match=message):
        fitted(log, **settings)


def test_forecasts_of_one_actual_without_their_cutoffs_get_a_warning():
    with pytest.warns(UserWarning, match="give each its cutoff"):
        fitted(KNOWN.drop(columns="cutoff"), timeline=Timeline("date", "store"))


def test_a_series_that_breaks_widens_although_training_showed_no_use_in_histories():
    log = stores(n_stores=20, n_cutoffs=60, n_horizons=1)
    noise = np.random.default_rng(0).normal(size=len(log))
    broken = (log.store == "S07") & (log.date > day(40))
    log = log.assign(forecast=100.0, actual=100 + np.where(broken, 8 * np.sign(noise), noise))
    answers = pd.concat(nightly(fitted(log[log.date <= day(40)]), log, range(41, 55)))
    later = log.loc[answers.index].join(answers)[lambda rows: rows.cutoff >= day(46)]
    assert held(later, later)[later.store == "S07"].all()
    assert later[later.store != "S07"].eval("upper - lower").median() < 4
