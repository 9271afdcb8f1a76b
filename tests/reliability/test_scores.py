"""The vectorised heuristics against the paper's definitions, computed one row at a time."""

import numpy as np
import pytest

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.learners import make_learner
from ipr_mlflow.reliability import HEURISTICS, refits
from ipr_mlflow.reliability.scores import Reference, Scores
from tests.samples import line


def scores_for(outcome, params=None, n_known=60, n_asked=4):
    X, y = line(n_known + n_asked)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    known, asked = rows[:n_known], rows[n_known:]
    learner = make_learner(outcome, "outcome", params, 0)
    model = learner.fit(known)
    return learner, Scores(Reference(model, known, 0), asked.but(prediction=model.predict(asked)))


def by_definition(learner, reference, row):
    known, guess = reference.rows, row.prediction[0]
    distances = np.sqrt(((known.features - row.features) ** 2).sum(axis=1))
    nearest = np.argsort(distances)[:20]
    d, y, fitted = (
        distances[nearest],
        known.target[nearest],
        reference.model.predict(known[nearest]),
    )
    bagged = np.array([bag.predict(row)[0] for bag in reference.bags])
    local = [
        abs(known.target[i] - learner.fit(known[nearest[nearest != i]]).predict(known[[i]])[0])
        for i in nearest
    ]
    up, down = (
        np.array(
            [
                learner.fit(known + row.but(target=row.prediction + step)).predict(row)[0]
                for step in sign * np.array([0.01, 0.1, 0.5, 1]) * np.ptp(known.target)
            ]
        )
        for sign in (1, -1)
    )
    return {
        "var_bag": bagged.var(),
        "var_a": y.var(),
        "var_p": fitted.var(),
        "avg_diff": abs(y.mean() - guess),
        "mse": np.mean((y - fitted) ** 2),
        "avg_dist": d.mean(),
        "lcv": d @ local / d.sum(),
        "sav": np.mean(up - down),
        "sab": np.mean((up - guess) + (down - guess)) / 2,
        "var_bag_ae": np.abs(bagged - bagged.mean()).mean(),
        "var_a_ae": np.abs(y - y.mean()).mean(),
        "var_p_ae": np.abs(fitted - fitted.mean()).mean(),
        "avg_diff_ae": np.abs(y - guess).mean(),
        "mse_ae": np.abs(y - fitted).mean(),
    }


@pytest.mark.parametrize(
    ("outcome", "params"),
    [
        ("lr", None),
        ("lr", {"alpha": 5}),
        ("knn", None),
        ("knn", {"weights": "distance"}),
        ("rt", None),
    ],
)
def test_every_score_matches_its_definition(outcome, params):
    learner, scores = scores_for(outcome, params)
    for k in range(len(scores.rows)):
        expected = by_definition(learner, scores.reference, scores.rows[[k]])
        assert {name: scores[name][k] for name in HEURISTICS} == pytest.approx(expected, abs=1e-6)


def test_bags_spread_as_the_bootstrap_of_a_mean_should():
    _, scores = scores_for("lr", {"alpha": 1e12}, n_known=400)
    expected = scores.reference.rows.target.var() / 400
    assert expected / 2 < scores["var_bag"][0] < 2 * expected


def test_batched_refits_follow_the_exact_ones():
    _, scores = scores_for("lr", n_known=400, n_asked=100)
    model, known = scores.reference.model, scores.reference.rows
    batched = refits.refitted_shifts(model, known, scores.rows, batch_rows=4)
    sav = (batched[:, 0] - batched[:, 1]).mean(axis=1)
    assert np.corrcoef(sav, scores["sav"])[0, 1] > 0.4
