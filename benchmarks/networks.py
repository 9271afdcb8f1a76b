"""A batched committee against networks trained one at a time, in CPU seconds on one thread.

Run with `OMP_NUM_THREADS=1 python benchmarks/networks.py`.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from ipr_mlflow.conformal.metrics import rmse
from ipr_mlflow.networks import VarianceNetwork
from ipr_mlflow.networks.adam import BATCH_SIZE, LEARNING_RATE, count_warm_up_steps
from ipr_mlflow.papers.coverage.sets import Draw, draw_friedman

POOL, SMALL_UNITS, ALPHA = 100, 5, 0.01
MEMBERS, LARGE_UNITS, LARGE_ROWS = 20, 32, 10_000
ITERATIONS = (200, 400, 600, 800, 1600)
SAME_ERROR = 1.02


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def standardised(draw: Draw) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre, scale = draw.X.mean(0), draw.X.std(0)
    y = (draw.y - draw.y.mean()) / draw.y.std()
    return (draw.X - centre) / scale, y, (draw.X_test - centre) / scale


def committee_error(draw: Draw, standard_predictions: list[np.ndarray]) -> float:
    return rmse(draw.y.mean() + draw.y.std() * np.mean(standard_predictions, axis=0), draw.y_test)


def report(name: str, seconds: float, error: float) -> None:
    print(f"  {name:<52}{seconds:7.2f} s   test RMSE {error:.3f}", flush=True)


def run_batched(name: str, draw: Draw, **options: Any) -> tuple[float, float]:
    model, seconds = timed(partial(VarianceNetwork(random_state=0, **options).fit, draw.X, draw.y))
    error = rmse(model.predict(draw.X_test), draw.y_test)
    report(name, seconds, error)
    return seconds, error


def fit_scikit_learn(X: np.ndarray, y: np.ndarray, alpha: float, iterations: int) -> list:
    options = {"activation": "tanh", "solver": "lbfgs", "alpha": alpha, "max_iter": iterations}
    return [
        MLPRegressor(hidden_layer_sizes=(SMALL_UNITS,), random_state=seed, **options).fit(X, y)
        for seed in range(POOL)
    ]


def fit_torch_loop(X: np.ndarray, y: np.ndarray) -> list:
    """The batched committee's bags, steps, batches and learning rate, member by member."""
    inputs, targets = torch.tensor(X).float(), torch.tensor(y).float()[:, None]
    steps, members = count_warm_up_steps(len(X)), []
    torch.manual_seed(0)
    for _ in range(MEMBERS):
        network = torch.nn.Sequential(
            torch.nn.Linear(X.shape[1], LARGE_UNITS),
            torch.nn.Tanh(),
            torch.nn.Linear(LARGE_UNITS, 1),
        )
        bag = torch.randint(len(X), (len(X),)).unique()
        adam = torch.optim.Adam(network.parameters(), LEARNING_RATE, weight_decay=ALPHA / len(bag))
        schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps)
        for rows in bag[torch.randint(len(bag), (steps, BATCH_SIZE))]:
            adam.zero_grad()
            (torch.nn.functional.mse_loss(network(inputs[rows]), targets[rows]) / 2).backward()
            adam.step()
            schedule.step()
        members.append(network.requires_grad_(False))
    return members


def small_pool() -> None:
    print(f"A pool of {POOL} networks of {SMALL_UNITS} units, on 120 rows of Friedman set L")
    draw = draw_friedman("L", 120, 10_000, np.random.default_rng(0))
    size = {"n_members": POOL, "hidden_units": SMALL_UNITS, "variance_units": 1}
    batched, goal = run_batched(
        "batched, with variance networks", draw, alpha=ALPHA, variance_alpha=ALPHA, **size
    )
    X, y, X_test = standardised(draw)
    # Maximum likelihood divides errors by the noise. This is the same decay without that division.
    alpha = ALPHA * np.mean(draw.true_std**2) / draw.y.var()
    for iterations in ITERATIONS:
        members, seconds = timed(partial(fit_scikit_learn, X, y, alpha, iterations))
        error = committee_error(draw, [member.predict(X_test) for member in members])
        report(f"scikit-learn, means only, {iterations} L-BFGS iterations", seconds, error)
        if error <= SAME_ERROR * goal:
            print(f"  {seconds / batched:.1f} times faster to the same error")
            return
    print(f"  over {seconds / batched:.1f} times faster: scikit-learn never reached the same error")


def large_committee() -> None:
    print(f"{MEMBERS} networks of {LARGE_UNITS} units, on {LARGE_ROWS:,} rows of 10 inputs")
    X, y = make_friedman1(2 * LARGE_ROWS, 10, noise=1, random_state=0)
    draw = Draw(X[:LARGE_ROWS], y[:LARGE_ROWS], X[LARGE_ROWS:], y[LARGE_ROWS:])
    size = {"n_members": MEMBERS, "hidden_units": LARGE_UNITS, "alpha": ALPHA}
    batched, _ = run_batched(
        "batched bootstrap, with its variance network", draw, method="bootstrap", **size
    )
    X, y, X_test = standardised(draw)
    # The first optimiser imports a large part of torch, which is no cost of training.
    torch.optim.Adam([torch.zeros(1)])
    members, seconds = timed(partial(fit_torch_loop, X, y))
    predictions = [member(torch.tensor(X_test).float())[:, 0].numpy() for member in members]
    report("torch loop, bootstrap means only", seconds, committee_error(draw, predictions))
    print(f"  {seconds / batched:.1f} times faster")
    run_batched("for scale: batched ml, with variances and Hessians", draw, **size)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    small_pool()
    large_committee()
