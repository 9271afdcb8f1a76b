"""One cell of the paper's protocol: one split, one outcome model, every reliability method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xgboost  # noqa: F401  # loaded early, or threadpoolctl would miss its threads
from threadpoolctl import threadpool_limits

from ipr_mlflow.columns.features import Encoder
from ipr_mlflow.columns.folds import hold_out, k_folds
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.calibration import Calibration
from ipr_mlflow.conformal.estimate import Estimate
from ipr_mlflow.conformal.metrics import correlation, reliability_metrics, rmse
from ipr_mlflow.conformal.support import ALL_NUMBERS
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners import LEARNERS, Learner, Stage, make_learner
from ipr_mlflow.reliability import HEURISTICS, make_method, refits
from ipr_mlflow.reliability.base import Evidence, Fitted
from ipr_mlflow.reliability.heuristics import ScoreMap
from ipr_mlflow.reliability.learned import Learned
from ipr_mlflow.reliability.scores import REFITS_PER_ROW, Reference, Scores
from ipr_mlflow.tuning.objectives import learner_objective
from ipr_mlflow.tuning.search import Params, Search
from ipr_mlflow.tuning.spaces import built_in_space

SHARES = (0.4, 0.3, 0.3)  # to fit the outcome model, to fit stage 2, to judge
CALIBRATION_ROWS = 3_000  # enough to map a heuristic's score
MIN_BATCH_ROWS = 50


@dataclass(frozen=True)
class Protocol:
    """Everything, besides the data, that a cell's figures depend on."""

    trials: int = 4  # for each learner in each cell; 0 keeps the defaults
    confidence_level: float = 0.95
    seed: int = 0
    tuning_rows: int = 2_000
    svr_rows: int = 4_000
    refit_rows: int = 1_000  # for var_bag, sav and sab
    exact_refits: bool = False  # one for every row in lcv, sav and sab


@dataclass(frozen=True)
class Verdict:
    """A method's raw scores and calibrated outputs on the rows that judge it."""

    rows: Rows
    score: np.ndarray
    estimate: Estimate
    calibration: Calibration
    shortcut: str = ""


class Cell:
    def __init__(
        self, X: pd.DataFrame, y: Any, groups: Any, outcome: str, repeat: int, protocol: Protocol
    ) -> None:
        self.data, self.outcome, self.protocol = (X, y, groups), outcome, protocol
        self.seed = int(np.random.SeedSequence([protocol.seed, repeat]).generate_state(1)[0] >> 1)

    def run(self, methods: Sequence[str]) -> list[dict[str, Any]]:
        """One record for each method, with its metrics or the reason for its failure."""
        try:
            # One thread: cells run side by side, and their figures must not depend on how many.
            make_learner(self.outcome, "outcome", None, self.seed)
            with threadpool_limits(1), no_autologging():
                self._fit_outcome()
                return list(self._records(methods))
        except Exception as error:
            return [_failure(method, error) for method in methods]

    def _fit_outcome(self) -> None:
        parts = self._split()
        self.model = self._tuned(self.outcome, "outcome", parts[0])
        self.model = self.model.fit(self._capped(self.outcome, parts[0]))
        self.train = parts[0]
        self.second, self.judged = (r.but(prediction=self.model.predict(r)) for r in parts[1:])

    def _split(self) -> list[Rows]:
        X, y, groups = self.data
        reader = Reader(X, keep_table=False, plain=True)
        rows = reader.rows(Labelled.checked(X, y, groups=groups), self.seed)
        fitting, judged = hold_out(rows.blocks, SHARES[2])
        first, second = hold_out(rows.blocks[fitting], SHARES[1] / (1 - SHARES[2]))
        # The judged rows take no part even in choosing scales and fill-in values.
        features, _ = Encoder(reader.schema.columns, X.iloc[fitting], plain=True).encode(X)
        rows = rows.but(features=features)
        return [rows[fitting[first]], rows[fitting[second]], rows[judged]]

    def _records(self, methods: Sequence[str]) -> Iterator[dict[str, Any]]:
        for method in methods:
            try:
                verdict = self._heuristic(method) if method in HEURISTICS else self._method(method)
                yield self._record(method, verdict)
            except Exception as error:
                yield _failure(method, error)

    def _record(self, method: str, verdict: Verdict) -> dict[str, Any]:
        rows, level = verdict.rows, self.protocol.confidence_level
        lower, upper = verdict.calibration.interval(verdict.estimate, None, level)
        outputs = {
            "prediction": rows.prediction,
            "expected_error": verdict.calibration.stage_2_error(verdict.estimate),
            "lower": lower,
            "upper": upper,
            **(self.model.std_parts(rows) if method == "variance" else {}),
        }
        metrics = reliability_metrics(rows.target, pd.DataFrame(outputs), level)
        metrics["score_corr"] = correlation(verdict.score, rows.error)
        if method not in HEURISTICS or method.endswith("_ae"):
            metrics["score_rmse"] = rmse(verdict.score, rows.error)
        return {"method": method, **metrics, "rows": len(rows), "shortcut": verdict.shortcut}

    def _method(self, name: str) -> Verdict:
        second = self._capped(name, self.second)
        if name in LEARNERS:
            learner = self._tuned(name, "reliability", second.but(target=second.error))
            method: Any = Learned(learner, n_folds=2)
        else:
            method = make_method(name, None, self.seed)
        method.check(self.model, second)
        second = second.sample(method.max_rows, self.seed)
        fitted, everyone = Fitted(self.model, self.train), np.arange(len(second))
        evidence = Evidence(second, 0 * everyone, everyone, [fitted], fitted, self.train, self.seed)
        calibration = _calibration(second, method.fit(evidence))
        estimate = method.estimate(self.judged, self.model)
        shortcut = f"fitted on {len(second)} rows" if len(second) < len(self.second) else ""
        return Verdict(self.judged, estimate.error, estimate, calibration, shortcut)

    def _heuristic(self, name: str) -> Verdict:
        exact = self.protocol.exact_refits or refits.has_closed_form(self.model, self.train)
        if name.startswith("var_bag"):
            scores, shortcut = self._bagged, self._sampled
        elif exact or name not in REFITS_PER_ROW:
            scores, shortcut = self._plain, ""
        elif name == "lcv":
            scores, shortcut = self._local_by_knn, "knn stands in for the local learner"
        else:
            scores, shortcut = self._batched, f"batched {self._sampled or 'refits'}"
        second, judged = scores
        mapping = ScoreMap(second[name], second.rows)
        held_out = mapping.estimate(second[name], second.rows)
        calibration = _calibration(second.rows, held_out)
        estimate = mapping.estimate(judged[name], judged.rows)
        return Verdict(judged.rows, judged[name], estimate, calibration, shortcut)

    @cached_property
    def _plain(self) -> list[Scores]:
        reference = Reference(self.model, self.train, self.seed)
        second = self.second.sample(CALIBRATION_ROWS, self.seed)
        return [Scores(reference, second), Scores(reference, self.judged)]

    @cached_property
    def _refit_rows(self) -> Rows:
        return self._capped(self.outcome, self.train.sample(self.protocol.refit_rows, self.seed))

    @property
    def _sampled(self) -> str:
        n_rows = len(self._refit_rows)
        return f"refits on {n_rows} rows" if n_rows < len(self.train) else ""

    @cached_property
    def _bagged(self) -> list[Scores]:
        reference = Reference(self.model, self._refit_rows, self.seed)
        return [Scores(reference, scores.rows) for scores in self._plain]

    @cached_property
    def _local_by_knn(self) -> list[Scores]:
        stand_in = Reference(make_learner("knn", "outcome", None, 0), self.train, self.seed)
        pair = [Scores(stand_in, scores.rows) for scores in self._plain]
        for scores, plain in zip(pair, self._plain, strict=True):
            scores.neighbours = plain.neighbours
        return pair

    @cached_property
    def _batched(self) -> list[Scores]:
        """Shifts for one batch of rows to calibrate on, and three to be judged on."""
        known = self._refit_rows
        model, size = self.model.fit(known), max(MIN_BATCH_ROWS, len(known) // 4)
        pair = []
        for rows in (self.second.sample(size, self.seed), self.judged.sample(3 * size, self.seed)):
            scores = Scores(Reference(model, known, self.seed), rows)
            start = rows.but(prediction=model.predict(rows))
            scores.shifts = refits.refitted_shifts(model, known, start, batch_rows=size)
            pair.append(scores)
        return pair

    def _capped(self, name: str, rows: Rows) -> Rows:
        return rows.sample(self.protocol.svr_rows if name == "svr" else None, self.seed)

    def _tuned(self, name: str, stage: Stage, rows: Rows) -> Learner:
        make = partial(make_learner, name, stage, seed=self.seed)
        best: Params = {}
        if self.protocol.trials:
            rows = self._capped(name, rows.sample(self.protocol.tuning_rows, self.seed))
            # Plenty of rows give a steady loss from one split.
            splits = k_folds(rows.blocks, 3)[: 1 if len(rows) >= 1_000 else None]
            search = Search(self.protocol.trials, self.seed)
            best, _ = search.run(
                learner_objective(make, rows, splits), built_in_space(name, stage), {}
            )
        return make(best)


def _calibration(rows: Rows, estimate: Estimate) -> Calibration:
    """The paper takes every target for continuous, and judges stage 2's estimate as it is."""
    return Calibration(rows, estimate, None, relative=False, support=ALL_NUMBERS)


def _failure(method: str, error: Exception) -> dict[str, Any]:
    return {"method": method, "error": f"{type(error).__name__}: {error}"}
