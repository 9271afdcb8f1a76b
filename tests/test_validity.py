"""Statistical validity on real data, at a level of 0.9. Run with -s to see the figures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import correlation, rmse
from ipr_mlflow.data import BUILT_IN, load_dataset, noisy_middle, noisy_middle_std
from ipr_mlflow.papers.coverage.sets import draw_friedman
from tests.samples import coverage

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:reliability='auto' found")]
TARGETS = {"concrete": "compressive_strength", "kin8nm": "y"}


@pytest.fixture
def load(shared_data, monkeypatch):
    monkeypatch.setenv("IPR_DATA_DIR", str(shared_data))

    def load(name):
        if name in BUILT_IN:
            return load_dataset(name)
        return load_dataset(str(shared_data / f"{name}.csv.gz"), TARGETS[name])

    return load


def fit(X, y, seed=0, **options):
    return ReliabilityRegressor(confidence_level=0.9, random_state=seed).fit(X, y, **options)


def mean(name, values):
    print(f"\n{name}: {np.mean(values, axis=0).round(3)}")
    return np.mean(values, axis=0)


def splits(data, n_seeds):
    """Without repeated rows, since a copy of a training row is not unseen."""
    first = ~data.X.assign(_target=data.y).duplicated().to_numpy()
    for seed in range(n_seeds):
        yield (
            seed,
            *train_test_split(data.X[first], data.y[first], test_size=0.3, random_state=seed),
        )


@pytest.mark.parametrize(("name", "n_seeds"), [("power_plant", 3), ("bike", 3), ("concrete", 10)])
def test_coverage_expected_error_and_p_within(load, name, n_seeds):
    figures = []
    for seed, X, X_test, y, y_test in splits(load(name), n_seeds):
        model = fit(X, y, seed)
        error = np.abs(y_test - model.predict(X_test))
        outputs = model.predict_reliability(X_test, tolerance=(tolerance := y.std() / 5))
        gap = outputs.p_within.mean() - np.mean(error <= tolerance)
        figures.append(
            [coverage(outputs, y_test), outputs.expected_error.mean() / error.mean(), gap]
        )
    covered, error_ratio, gap = mean(name, figures)
    assert 0.88 <= covered <= 0.93
    assert error_ratio == pytest.approx(1, abs=0.15)
    assert abs(gap) <= 0.03


def test_the_noisy_middle():
    figures = []
    for seed in range(10):
        X, y = noisy_middle(4000, random_state=100 + seed)
        outputs = fit(*noisy_middle(random_state=seed), seed).predict_reliability(X)
        middle = X.x.abs() <= 0.5
        covered = [coverage(outputs[part], y[part]) for part in (middle, ~middle)]
        figures.append([correlation(outputs.expected_error, noisy_middle_std(X.x)), *covered])
    with_truth, *covered = mean("noisy_middle", figures)
    assert with_truth >= 0.93
    assert covered == pytest.approx([0.9, 0.9], abs=0.03)


def test_every_training_row_duplicated(load):
    covered = [
        coverage(
            fit(pd.concat([X, X]), pd.concat([y, y]), seed).predict_reliability(X_test), y_test
        )
        for seed, X, X_test, y, y_test in splits(load("concrete"), 5)
    ]
    assert mean("duplicated", covered) >= 0.85


def test_new_subjects(load):
    data, covered = load("parkinsons"), []
    subject = data.column("subject#")
    for train, test in GroupShuffleSplit(10, test_size=0.3, random_state=0).split(
        data.X, groups=subject
    ):
        model = fit(data.X.iloc[train], data.y[train], groups=subject[train])
        covered.append(coverage(model.predict_reliability(data.X.iloc[test]), data.y[test]))
    assert mean("new subjects", covered) >= 0.85


def test_each_next_week(load):
    data, covered = load("bike"), []
    day = data.column("dteday")
    for start in pd.date_range("2011-07-04", "2012-12-24", freq="28D"):
        past, week = day < start, day.between(start, start + pd.Timedelta(days=6))
        model = fit(data.X[past], data.y[past], time=day[past])
        covered.append(coverage(model.predict_reliability(data.X[week]), data.y[week]))
    assert mean("next week", covered) >= 0.85


@pytest.mark.parametrize(
    ("name", "rival", "n_seeds", "limit"), [("kin8nm", "xgb", 2, 1), ("diabetes", "lr", 8, 1.05)]
)
def test_a_network_with_default_options(load, name, rival, n_seeds, limit):
    pytest.importorskip("torch")
    errors = []
    for seed, X, X_test, y, y_test in splits(load(name), n_seeds):
        pair = [
            ReliabilityRegressor(o, "constant", cv=2, random_state=seed) for o in ("mlp_ml", rival)
        ]
        errors.append([rmse(model.fit(X, y).predict(X_test), y_test) for model in pair])
    network, other = mean(f"{name}, mlp_ml and {rival}", errors)
    assert network < limit * other


def test_default_options_on_a_small_table():
    networks = pytest.importorskip("ipr_mlflow.networks", exc_type=ImportError)
    papers = {"hidden_units": 5, "variance_units": 1, "alpha": 0.01, "variance_alpha": 0.01}
    errors = []
    for seed in range(8):
        draw = draw_friedman("L", 120, 10_000, np.random.default_rng(seed))
        pair = [networks.VarianceNetwork(random_state=seed, **options) for options in ({}, papers)]
        errors.append([rmse(n.fit(draw.X, draw.y).predict(draw.X_test), draw.y_test) for n in pair])
    default, paper = mean("120 rows, default and the paper's options", errors)
    assert default < 1.15 * paper
