"""A named learner, kept as plain data, answers as the library that fitted it."""

import numpy as np
import pytest

from ipr_mlflow.core.parts import Part
from ipr_mlflow.learners import make_learner
from ipr_mlflow.learners.neighbours import NeighbourSearch
from ipr_mlflow.learners.plain import as_plain
from tests.samples import line


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lr", {}),
        ("rf", {"n_estimators": 5}),
        ("rt", {}),
        ("knn", {}),
        ("knn", {"weights": "distance", "p": 1}),
        *(("svr", {"kernel": k, "coef0": 0.5}) for k in ("rbf", "linear", "poly", "sigmoid")),
        *(
            ("nn", {"activation": activation, "hidden_layer_sizes": (4, 3), "max_iter": 5})
            for activation in ("relu", "tanh", "logistic", "identity")
        ),
    ],
)
def test_it_predicts_as_the_library_does(name, params):
    X, y = (part.to_numpy() for part in line(200))
    fitted = make_learner(name, "outcome", params, 0).estimator.fit(X, y + 7)
    plain, asked = as_plain(name, fitted, X, y + 7), np.vstack([X, line(seed=1)[0]])
    assert isinstance(plain, Part)
    np.testing.assert_allclose(plain.predict(asked), fitted.predict(asked), rtol=1e-7)


def test_a_value_on_a_trees_threshold_goes_the_librarys_way():
    X, y = (part.to_numpy() for part in line(200))
    fitted = make_learner("rt", "outcome", None, 0).estimator.fit(X[:, :1], y)
    edges = fitted.tree_.threshold[:, None]
    np.testing.assert_array_equal(
        as_plain("rt", fitted, X, y).predict(edges), fitted.predict(edges)
    )


def test_tied_neighbours_go_to_the_earlier_row():
    known, asked = np.split(np.random.default_rng(0).integers(0, 3, (330, 2)).astype(float), [300])
    squares = ((asked[:, None] - known) ** 2).sum(axis=2)
    _, index = NeighbourSearch(known).nearest(asked, 40)
    np.testing.assert_array_equal(index, np.argsort(squares, axis=1, kind="stable")[:, :40])
