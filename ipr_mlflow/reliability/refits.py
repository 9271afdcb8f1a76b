"""The per-row refits behind `lcv`, `sav` and `sab`: exact, in closed form, or by a shortcut."""

import numpy as np

from ..core.rows import Rows
from ..learners import Learner
from ..learners.effects import with_effects

# The added row's target is the prediction plus these shares of the target's range: (2, 4).
STEPS = np.outer([1, -1], [0.01, 0.1, 0.5, 1.0])
CHUNK_ROWS = 500


def has_closed_form(model: Learner, known: Rows) -> bool:
    if model.log_target or model.power or len(known.weight):
        return False
    if model.name == "knn":
        params = model.hyperparameters
        euclidean = params["metric"] == "minkowski" and params["p"] == 2
        return euclidean and params["weights"] in ("uniform", "distance")
    return (
        model.name == "lr"
        and model.hyperparameters["fit_intercept"]
        and not model.hyperparameters["positive"]
    )


def local_errors(model: Learner, known: Rows, neighbours: np.ndarray) -> np.ndarray:
    """Each neighbour's error under the learner fitted on the other neighbours of that row."""
    if neighbours.shape[1] < 2:
        return np.zeros(neighbours.shape)
    if not has_closed_form(model, known):
        return refitted_local_errors(model, known, neighbours)
    solve = _ridge_local_errors if model.name == "lr" else _knn_local_errors
    chunks = np.array_split(neighbours, len(neighbours) // CHUNK_ROWS + 1)
    return np.vstack([solve(model, known.features[at], known.target[at]) for at in chunks])


def shifts(model: Learner, known: Rows, rows: Rows) -> np.ndarray:
    """How far each row's prediction moves when it joins the training rows: (rows, 2, 4)."""
    if not has_closed_form(model, known):
        return refitted_shifts(model, known, rows)
    steps = STEPS * np.ptp(known.target)
    if model.name == "lr":
        return _ridge_pull(model, known, rows)[:, None, None] * steps
    if model.hyperparameters["weights"] == "distance":
        # At distance 0 the added row decides alone, or with the copies of its inputs.
        _, copies = _knn_targets(model, known, rows)
        return steps / (1 + copies[:, :-1].sum(axis=1))[:, None, None]
    # The added row pushes out the farthest neighbour.
    targets, _ = _knn_targets(model, known, rows)
    return ((rows.prediction - targets[:, -1])[:, None, None] + steps) / targets.shape[1]


def refitted_local_errors(model: Learner, known: Rows, neighbours: np.ndarray) -> np.ndarray:
    errors = np.empty(neighbours.shape)
    for row, left_out in np.ndindex(neighbours.shape):
        others, one = np.delete(neighbours[row], left_out), known[neighbours[row, [left_out]]]
        errors[row, left_out] = abs(one.target - model.fit(known[others]).predict(one))[0]
    return errors


def refitted_shifts(model: Learner, known: Rows, rows: Rows, batch_rows: int = 1) -> np.ndarray:
    """Exact for `batch_rows=1`. More rows in each refit are a shortcut, for studies only.

    Alternate rows of a batch step in opposite directions, so that their pulls on each other
    mostly cancel.
    """
    moved = np.empty((len(rows), *STEPS.shape))
    for batch in np.array_split(np.arange(len(rows)), -(-len(rows) // batch_rows)):
        for side, size in np.ndindex(STEPS.shape):
            sides = (side + np.arange(len(batch))) % 2
            target = rows.prediction[batch] + STEPS[sides, size] * np.ptp(known.target)
            if model.log_target:
                target = np.maximum(target, known.target.min())
            added = rows[batch].but(
                target=target,
                weight=np.ones(len(batch)),
                blocks=known.blocks.max() + 1 + np.arange(len(batch)),
            )
            moved[batch, sides, size] = model.fit(known + added).predict(added) - added.prediction
    return moved


def _ridge_local_errors(model: Learner, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Leave-one-out errors of many small ridge regressions, in their dual form."""
    count = targets.shape[1]
    # An orthonormal basis of the vectors that sum to 0 takes out the unpenalised intercept.
    basis = np.linalg.svd(np.ones((1, count)))[2][1:]
    projected = basis @ inputs
    values, vectors = np.linalg.eigh(projected @ projected.transpose(0, 2, 1))
    vectors = basis.T @ vectors
    inverse = vectors / (values.clip(0) + model.hyperparameters["alpha"])[:, None, :]
    precision = inverse @ vectors.transpose(0, 2, 1)
    return np.abs(np.einsum("rij,rj->ri", precision, targets) / np.einsum("rii->ri", precision))


def _knn_local_errors(model: Learner, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    count = targets.shape[1]
    distance = np.stack([np.linalg.norm(inputs - inputs[:, [k]], axis=2) for k in range(count)], 1)
    distance[:, np.arange(count), np.arange(count)] = np.inf
    nearest = distance.argsort(axis=2)[:, :, : min(model.hyperparameters["n_neighbors"], count - 1)]
    weights = np.ones(nearest.shape)
    if model.hyperparameters["weights"] == "distance":
        weights = 1 / np.maximum(np.take_along_axis(distance, nearest, 2), 1e-100)
    votes = np.take_along_axis(targets[:, None, :], nearest, 2)
    return np.abs(targets - np.average(votes, axis=2, weights=weights))


def _ridge_pull(model: Learner, known: Rows, rows: Rows) -> np.ndarray:
    """The share of an added row's residual that the refit takes up: h / (1 + h)."""
    mean = known.features.mean(axis=0)
    centered, offsets = known.features - mean, rows.features - mean
    gram = centered.T @ centered + model.hyperparameters["alpha"] * np.eye(len(mean))
    leverage = 1 / len(known) + (offsets * np.linalg.solve(gram, offsets.T).T).sum(axis=1)
    return leverage / (1 + leverage)


def _knn_targets(model: Learner, known: Rows, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The targets of the model's own neighbours, and which of those have the row's inputs."""
    distance, index = model.estimator.kneighbors(with_effects(model.effects, rows))
    return known.target[index], distance < 1e-6
