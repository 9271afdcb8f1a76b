"""The study of Papadopoulos, Edwards and Murray: do committees' 2σ intervals cover 95%?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_X_y
from tqdm import tqdm

from ipr_mlflow.conformal.metrics import rmse
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.errors import InputError
from ipr_mlflow.papers.coverage.sampling import CommitteeSampler, PoolAnswers
from ipr_mlflow.papers.coverage.scores import covered, score_committee
from ipr_mlflow.papers.coverage.sets import DENSE_BAND, Draw, draw_friedman, draw_table

METHODS = ("ml", "bayes", "bootstrap")
NOISES = ("input", "constant")
# The columns of a summary that say which row it is; all others are metrics.
LABELS = ["set", "variant", "method", "noise", "hessian"]

FRIEDMAN_ROWS, FRIEDMAN_UNITS = 120, 5
CURL_ROWS, CURL_UNITS = 369, 8
MIN_TRAINING_ROWS = 10


@dataclass(frozen=True)
class CoverageSettings:
    """The paper's protocol. `train_rows` and `hidden_units` default to its values for the task."""

    sets: tuple[str, ...] = tuple(DENSE_BAND)
    methods: tuple[str, ...] = METHODS
    noises: tuple[str, ...] = NOISES
    draws: int = 8
    pool_size: int = 100
    committees: int = 100
    committee_size: int = 20
    train_rows: int | None = None
    test_rows: int = 10_000
    hidden_units: int | None = None
    variance_units: int = 1
    alpha: float = 0.01
    device: str = "cpu"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, known in {
            "sets": tuple(DENSE_BAND),
            "methods": METHODS,
            "noises": NOISES,
        }.items():
            chosen = getattr(self, name)
            if not chosen or not set(chosen) <= set(known):
                raise InputError(f"{name} must be one or more of {known}, got {chosen!r}.")
        minimums = {
            "draws": 1,
            "committees": 1,
            "committee_size": 2,
            "pool_size": self.committee_size,
            "train_rows": MIN_TRAINING_ROWS,
            "test_rows": 1,
            "hidden_units": 1,
            "seed": 0,
        }
        for name, minimum in minimums.items():
            value = getattr(self, name)
            if value is not None and value < minimum:
                raise InputError(f"{name} must be at least {minimum}, got {value}. Raise it.")


def friedman_coverage(settings: CoverageSettings) -> pd.DataFrame:
    """One row per Friedman set, training draw, variant and committee."""
    n_train = settings.train_rows or FRIEDMAN_ROWS
    return _study(
        settings.sets,
        lambda name, random: draw_friedman(name, n_train, settings.test_rows, random),
        settings.hidden_units or FRIEDMAN_UNITS,
        settings,
    )


def table_coverage(
    X: ArrayLike, y: ArrayLike, settings: CoverageSettings, name: str = "table"
) -> pd.DataFrame:
    """The same for a numeric table, in the paper-curl set-up. Each draw is a new random split."""
    rows, targets = check_X_y(X, y, dtype=np.float64, y_numeric=True)
    n_train = settings.train_rows or min(CURL_ROWS, 2 * len(rows) // 3)
    if not MIN_TRAINING_ROWS <= n_train < len(rows):
        raise InputError(
            f"The study needs at least {MIN_TRAINING_ROWS} rows to train on and others to test "
            f"on, but would train on {n_train} of {len(rows)}. Add rows or change train_rows."
        )
    return _study(
        (name,),
        lambda _, random: draw_table(rows, targets, n_train, settings.test_rows, random),
        settings.hidden_units or CURL_UNITS,
        settings,
    )


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """One row per set and variant: `LABELS`, then each metric's mean.

    `picp_std` is the paper's spread, between committees of one pool, and `picp_draw_std` the
    spread between training draws. Nothing is calibrated, so `picp_raw` equals `picp`. A metric
    that does not apply to a variant is NaN.
    """
    draws = results.drop(columns="committee").groupby([*LABELS, "draw"], sort=False)
    variants = draws.mean().groupby(LABELS, sort=False)
    summary = variants.mean()
    summary.insert(1, "picp_std", draws["picp"].std().groupby(LABELS, sort=False).mean())
    summary.insert(2, "picp_draw_std", variants["picp"].std())
    summary.insert(3, "picp_raw", summary["picp"])
    return summary.reset_index()


@no_autologging()
def _study(
    names: tuple[str, ...],
    make_draw: Callable[[str, np.random.Generator], Draw],
    hidden_units: int,
    settings: CoverageSettings,
) -> pd.DataFrame:
    tables = []
    tasks = list(product(names, range(settings.draws), settings.methods, settings.noises))
    for name, number, method, noise in tqdm(tasks, desc="coverage", unit="pool"):
        # Variants share rows, starting weights and committees, so their differences are paired.
        random = np.random.default_rng([settings.seed, number, *name.encode()])
        draw = make_draw(name, random)
        for answers in _sample(draw, method, noise, hidden_units, settings, random):
            variant = "-".join(filter(None, [method, noise, answers.hessian]))
            labels = dict(
                zip(LABELS, [name, variant, method, noise, answers.hessian or "none"], strict=True)
            )
            tables.append(pd.DataFrame(labels | {"draw": number} | _score(answers, draw)))
    return pd.concat(tables, ignore_index=True)


def _sample(
    draw: Draw,
    method: str,
    noise: str,
    hidden_units: int,
    settings: CoverageSettings,
    random: np.random.Generator,
) -> Iterator[PoolAnswers]:
    committees = [
        random.choice(settings.pool_size, settings.committee_size, replace=False)
        for _ in range(settings.committees)
    ]
    sampler = CommitteeSampler(
        method,
        hidden_units=hidden_units,
        variance_units=settings.variance_units,
        n_members=settings.pool_size,
        alpha=settings.alpha,
        variance_alpha=settings.alpha,
        noise=noise,
        # One pool serves both Hessians, so it is trained as far as the exact one needs.
        hessian="exact",
        device=settings.device,
        random_state=int(random.integers(2**32)),
    )
    return sampler.sample(draw.X, draw.y, draw.X_test, np.array(committees))


def _score(answers: PoolAnswers, draw: Draw) -> dict:
    """Columns with a value per committee; those that describe the whole pool repeat."""
    scores = pd.DataFrame([score_committee(answer, draw) for answer in answers.committees])
    if members := answers.members:
        y = draw.y_test
        scores["picp_single"] = np.mean([covered(member, y).mean() for member in members])
        scores["outcome_rmse_single"] = np.mean([rmse(member.mean, y) for member in members])
        scores["indefinite_share"] = answers.n_indefinite / len(members)
    scores["fit_seconds"] = answers.fit_seconds
    return scores.reset_index(names="committee").to_dict("list")
