"""Follow a model's errors as labels arrive, without refitting it.

The state is the latest labels' scores (see `calibration.Estimate`). They are read through several
memories, from short to long, and those that lately foresaw the next labels best count most. Each
quantile's level then moves toward the share of labels that really fell below it, as in adaptive
conformal inference (Gibbs and Candès, 2021).
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ipr_mlflow.columns.fingerprints import combine
from ipr_mlflow.columns.times import read_time
from ipr_mlflow.core.parts import Part
from ipr_mlflow.errors import InputError

# Ages are counted in labels, so that nothing depends on the unit of time.
HORIZON = 3_000
HALF_LIVES = np.array([25, 75, 225, 675, 2_000, np.inf])  # one for each memory
STEP = 20  # labels that are judged together before they are learned from
RECORD_HALF_LIFE = 500  # of a memory's regret
SHARPNESS = 0.04  # how fast a memory's weight falls with its regret
MAX_REGRET = 10  # of one label, in standard deviations
NUDGE_RATE, MAX_NUDGE = 1 / 550, 1.5
CROWD = 50  # labels of one moment share their luck, so more than this count as this many
KEPT_ISSUES = 32
WITNESSES = 3  # it takes this many labels to show that scores have leapt, and not been mistyped

# A distribution is held as its quantiles at these normal deviates.
GRID = np.linspace(-4, 4, 81)
LEVELS = ndtr(GRID)
MASS = np.diff([0, *ndtr(GRID[1:] - 0.05), 1])
DENSITY = np.exp(-np.minimum(GRID**2, 4) / 2) / np.sqrt(2 * np.pi)
JUDGED = slice(20, 61, 4)  # the levels from 2% to 98%


class Intake(NamedTuple):
    """What became of the labels of one call."""

    learned: int
    repeated: int
    too_old: int


class Updates(Part, name="updates"):
    """The distribution of a model's recent scores, from a bounded number of labels."""

    fitted: np.ndarray  # the quantiles of the scores before any update
    n_fitted: int
    n_learned: int
    clock: str  # "dates" or "numbers", once a call has given times
    # One entry for each label that is kept, the oldest first.
    time: np.ndarray
    row: np.ndarray  # the hash of its inputs and target
    label: np.ndarray  # the hash of those, its time and its occurrence
    score: np.ndarray
    error: np.ndarray
    expected: np.ndarray
    surprise: np.ndarray  # its score, standardised as it was foreseen
    regret: np.ndarray  # of each memory
    nudge: np.ndarray  # of each level, in normal deviates
    # The latest quantiles that were in force, and the newest label that each knew.
    issued: np.ndarray
    issued_after: np.ndarray
    n_issued: int  # labels learned when the last of them was added
    quantiles: np.ndarray
    error_ratio: float  # of recent errors to those that were expected as fitted
    shared: float  # the share of the errors' variance that new rows have in common

    def __init__(self, scores: np.ndarray, weight: np.ndarray) -> None:
        order = np.argsort(scores, kind="stable")
        self.fitted = self.quantiles = _quantiles(scores[order], weight[order], LEVELS)
        self.n_fitted, self.n_learned, self.n_issued, self.clock = len(scores), 0, 0, ""
        self.time = self.score = self.error = self.expected = self.surprise = np.empty(0)
        self.row = self.label = np.empty(0, np.uint64)
        self.regret, self.nudge = np.zeros(len(HALF_LIVES)), np.zeros(len(GRID))
        self.issued, self.issued_after = np.empty((0, len(GRID))), np.empty(0)
        self.error_ratio, self.shared = 1.0, 0.0

    @property
    def size(self) -> int:
        """How many rows stand behind the distribution."""
        return self.n_fitted + len(self.score)

    def scores(self, count: int) -> np.ndarray:
        """Sorted values that stand for the distribution, the i-th at level i / (count + 1)."""
        return np.interp(ndtri(np.arange(1, count + 1) / (count + 1)), GRID, self.quantiles)

    def move(self, scores: np.ndarray) -> np.ndarray:
        """Where scores of the fitted distribution stand in the current one."""
        return np.interp(scores, self.fitted, self.quantiles)

    def knows(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows.astype(np.uint64), self.row)

    def predates(self, time: Any, n_rows: int) -> np.ndarray:
        """Which times lie before the newest label, where the two can be compared."""
        try:
            moments, clock = read_time(time, n_rows)
        except InputError:
            return np.zeros(n_rows, bool)
        return (moments < self.time.max(initial=-np.inf)) & (clock == self.clock)

    def take(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        error: np.ndarray,
        expected: np.ndarray,
        time: Any = None,
    ) -> Intake:
        """Learn from labels, given as their rows' hashes, scores, errors and fitted expectations.

        Without `time`, they count as one moment that is later than all others.
        """
        self.last_learned = np.empty(0, int)  # positions in this call; not saved
        if not len(rows):
            return Intake(0, 0, 0)
        rows = rows.astype(np.uint64)
        moments = self._moments(time, len(rows))
        label = rows if time is None else combine([rows, (moments + 0.0).view(np.uint64)])
        occurrence = pd.Series(label).groupby(label).cumcount()
        label = combine([label, occurrence.to_numpy(np.uint64)])
        repeated = np.isin(label, self.label)

        # Ties in time go by hash, so that the order of a file cannot matter.
        new = np.flatnonzero(~repeated)
        order = np.lexsort([np.append(self.label, label[new]), np.append(self.time, moments[new])])
        kept = order[-HORIZON:] - len(self.time)
        self.last_learned = new = new[kept[kept >= 0]]
        batch = {"time": moments, "row": rows, "label": label, "score": scores}
        batch |= {"error": error, "expected": expected}
        _, moment, sizes = np.unique(moments[new], return_inverse=True, return_counts=True)
        batch = {name: values[new] for name, values in batch.items()}
        voice = np.minimum(CROWD / sizes[moment], 1)
        for step in np.array_split(np.arange(len(new)), max(len(new) // STEP, 1)):
            if len(step):
                self._learn({name: values[step] for name, values in batch.items()}, voice[step])

        intake = Intake(len(new), int(repeated.sum()), int((~repeated).sum()) - len(new))
        if intake.too_old:
            warnings.warn(
                f"Skipped {intake.too_old:,} labels that are older than the latest {HORIZON:,}, "
                "which is as far back as updating looks.",
                stacklevel=3,
            )
        return intake

    def _moments(self, time: Any, n_rows: int) -> np.ndarray:
        if time is None:
            return np.full(n_rows, np.nextafter(self.time.max(initial=-1e300), np.inf))
        moments, clock = read_time(time, n_rows)
        if self.clock not in ("", clock):
            raise InputError(
                f"time holds {clock}, but earlier updates gave {self.clock}. Use the same column."
            )
        self.clock = clock
        return moments

    def _learn(self, labels: dict[str, np.ndarray], voice: np.ndarray) -> None:
        self._judge_memories(labels["score"], labels["time"])
        labels["surprise"] = self._judge_issued(labels["score"], labels["time"], voice)
        joined = {name: np.append(getattr(self, name), values) for name, values in labels.items()}
        order = np.lexsort([joined["label"], joined["time"]])[-HORIZON:]
        vars(self).update({name: values[order] for name, values in joined.items()})
        self.n_learned += len(voice)
        self._issue()

    def _judge_memories(self, scores: np.ndarray, time: np.ndarray) -> None:
        """Add to each memory's regret its pinball loss beyond that of the average one."""
        values, weights = self._memories()
        order = np.argsort(values)
        foreseen = [_quantiles(values[order], weight[order], LEVELS[JUDGED]) for weight in weights]
        miss = scores[:, None, None] - np.array(foreseen)
        loss = (miss * (LEVELS[JUDGED] - (miss < 0)) / DENSITY[JUDGED]).mean(axis=2)
        deviation = np.ptp(self.quantiles[JUDGED]) / 4 + 1e-100
        regret = (loss - loss @ self._blend()[:, None]) / deviation
        # A label that newer ones have overtaken says little about foreseeing.
        news = np.exp2(-self._age(time) / (2 * STEP))
        self.regret = self.regret * 0.5 ** (news.sum() / RECORD_HALF_LIFE)
        self.regret += news @ regret.clip(-MAX_REGRET, MAX_REGRET)

    def _judge_issued(self, scores: np.ndarray, time: np.ndarray, voice: np.ndarray) -> np.ndarray:
        """Nudge the levels by what was in force for these rows, and return their surprises."""
        # Labels come late, so the last quantiles before a row's time had seldom been issued yet.
        issue = np.searchsorted(self.issued_after, time) - 2
        known = issue >= 0
        issued, scores = self.issued[issue[known]], scores[known, None]
        surplus = LEVELS * (scores > issued) - (1 - LEVELS) * (scores < issued)
        nudge = self.nudge + NUDGE_RATE * voice[known] @ surplus / DENSITY
        self.nudge = nudge.clip(-MAX_NUDGE, MAX_NUDGE)

        mean, surprise = issued @ MASS[:, None], np.zeros(len(time))
        deviation = np.sqrt((issued - mean) ** 2 @ MASS) + 1e-100
        surprise[known] = (scores - mean)[:, 0] / deviation
        return surprise.clip(-5, 5)

    def _memories(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels' scores and then the fitted ones, with a row of weights for each memory."""
        values = np.append(self.score, self.fitted)
        low, high = np.partition(values, ends := [WITNESSES - 1, -WITNESSES])[ends]
        credible = np.abs(self.score - (low + high) / 2) <= 2 * (high - low)
        recent = credible * np.exp2(-self._age(self.time) / HALF_LIVES[:, None])
        # The fitted scores fade as if they were the labels that came just before the first.
        before = np.minimum(self.n_fitted, HALF_LIVES / np.log(2))
        before = before * np.exp2(-self.n_learned / HALF_LIVES) + 1
        weights = np.hstack([recent, before[:, None] * MASS])
        return values, weights / weights.sum(axis=1, keepdims=True)

    def _age(self, time: np.ndarray) -> np.ndarray:
        return len(self.time) - np.searchsorted(self.time, time, "right")

    def _blend(self) -> np.ndarray:
        weight = np.exp(-SHARPNESS * (self.regret - self.regret.min()))
        return weight / weight.sum()

    def _issue(self) -> None:
        values, weights = self._memories()
        weight, order = self._blend() @ weights, np.argsort(values)
        self.quantiles = _quantiles(values[order], weight[order], ndtr(np.sort(GRID + self.nudge)))
        weight = weight[: len(self.score)]
        as_fitted = (1 - weight.sum()) * self.expected.mean() + 1e-100
        self.error_ratio = float(
            (weight @ self.error + as_fitted) / (weight @ self.expected + as_fitted)
        )
        self.shared = min(float(weight @ weight) + _correlation_of_neighbours(self.surprise), 1.0)

        if len(self.issued) and self.issued_after[-1] == self.time[-1]:
            self.issued = np.vstack([self.issued[:-1], self.quantiles])
        elif self.n_learned - self.n_issued >= STEP:
            self.issued = np.vstack([self.issued, self.quantiles])[-KEPT_ISSUES:]
            self.issued_after = np.append(self.issued_after, self.time[-1])[-KEPT_ISSUES:]
            self.n_issued = self.n_learned


def _correlation_of_neighbours(surprise: np.ndarray) -> float:
    """How far the latest labels erred together, less one standard error."""
    steps = surprise[len(surprise) % STEP :].reshape(-1, STEP)[-50:]
    squares = (steps**2).sum(axis=1)
    if not squares.any():
        return 0.0
    pairs = (steps.sum(axis=1) ** 2 - squares) / (STEP - 1)
    return max(float(pairs.sum() / squares.sum() - np.sqrt(2 / len(steps)) / STEP), 0.0)


def _quantiles(ordered: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    ordered, weight = ordered[weight > 0], weight[weight > 0]
    middles = np.cumsum(weight) - weight / 2
    return np.interp(levels * weight.sum(), middles, ordered)
