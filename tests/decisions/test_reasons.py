import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.decisions.reasons import Background, reason_texts
from tests.samples import RETYPINGS, flats, line


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor("lr", "lr", random_state=0).fit(*flats(600))


def test_contributions_are_the_shapley_values_of_a_known_function():
    X, _ = line(2000)
    schema = Schema.from_table(X)

    def error_of(table):
        return (2 * table.a + table.a * table.b).to_numpy()

    row = pd.DataFrame({"a": [1.0], "b": 0.9, "c": 0.3})
    shares = Background.from_table(schema, X, 0).contributions(schema, row, error_of(row), error_of)
    # Against means of 0.5, a product's change goes to each factor at the other's midpoint.
    assert shares[0] == pytest.approx([2 * 0.5 + 0.5 * 0.7, 0.4 * 0.75, 0, 1.25], abs=0.06)


def test_the_background_shows_no_training_row_and_no_rare_label():
    X = flats(300)[0].assign(name=[f"person {k}" for k in range(300)])
    schema = Schema.from_table(X)
    made_up = pd.DataFrame(dict(zip(X, Background.from_table(schema, X, 0).values, strict=True)))
    assert set(made_up.name) == {schema.column("name").typical}
    sold = pd.to_datetime(made_up.sold).dt.tz_localize(None).astype(X.sold.dtype)
    assert made_up.assign(sold=sold).merge(X, on=["area", "rooms", "sold"]).empty


def test_noise_in_the_middle_of_a_column_is_blamed_on_it():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-2, 2, (2000, 4)), columns=["size", "age", "noisy", "other"])
    y = 9 * X["size"] + X.age + random.normal(0, np.where(X.noisy.abs() < 0.5, 5, 1))
    tree = DecisionTreeRegressor(min_samples_leaf=60, max_depth=4)
    model = ReliabilityRegressor("lr", tree, cv=2, random_state=0).fit(X[:1700], y[:1700])
    reasons = model.predict_reliability(X[1700:].query("abs(noisy) < 0.45"), reasons=1).reasons
    assert reasons.str.fullmatch(r"noisy = \S+ \(\+\S+\)").mean() > 0.9


def test_each_row_sums_to_its_expected_error(model):
    X = flats(30, seed=1)[0].set_axis(range(70, 100))
    explained = model.explain(X)
    assert list(explained) == [*X, "baseline"]
    assert explained.index.equals(X.index)
    np.testing.assert_allclose(explained.sum(axis=1), model.predict_reliability(X).expected_error)
    assert (explained[X.area > 100].drop(columns="baseline").idxmax(axis=1) == "area").all()


@pytest.mark.parametrize("retype", [name for name in RETYPINGS if name != "padded text"])
def test_reasons_are_the_same_however_the_rows_are_typed(model, retype):
    X, _ = flats(8, seed=1)
    plain, retyped = (model.predict_reliability(t, reasons=7) for t in (X, RETYPINGS[retype](X)))
    assert plain.reasons.tolist() == retyped.reasons.tolist()


def test_reasons_are_written_in_the_users_terms():
    sold = pd.Timestamp("2024-03-01")
    X = pd.DataFrame({"price": [1234567.0], "zone": None, "lift": True, "sold": sold, "n": 1})
    shares = np.array([[1260, 40, 30, 20, -5, 100]])
    [text] = reason_texts(Schema.from_table(X), X, shares, 9)
    assert text == (
        "price = 1234567 (+1,300); zone is missing (+40); lift = True (+30); "
        "sold = 2024-03-01 (+20)"
    )


def test_an_unfamiliar_row_is_told_why(model):
    outputs = model.predict_reliability(flats(2, seed=1)[0].assign(area=[70, 9000]), reasons=1)
    assert outputs.unfamiliar_reason[0] == ""
    assert "area" in outputs.unfamiliar_reason[1]


def test_a_wide_row_is_explained_in_small_batches_and_exactly_if_its_error_is_additive():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 500)))
    schema, sizes = Schema.from_table(X), []
    background = Background.from_table(schema, X, 0)

    def error_of(mixed):
        sizes.append(len(mixed))
        return mixed.to_numpy().sum(axis=1)

    shares = background.contributions(schema, X[:2], X[:2].sum(axis=1).to_numpy(), error_of)
    assert (sum(sizes), max(sizes)) == (2 * 8 * 500, 1000)
    np.testing.assert_allclose(shares[:, :-1], X[:2] - np.mean(background.values, axis=1))
