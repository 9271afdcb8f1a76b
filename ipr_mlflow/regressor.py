"""A regressor that also says how far off each prediction is likely to be."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ipr_mlflow.core.calibration import Calibration, Estimate, rows_needed
from ipr_mlflow.core.familiarity import Familiarity
from ipr_mlflow.core.folds import make_folds
from ipr_mlflow.core.inputs import Reader, check_target
from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.schema import Schema
from ipr_mlflow.core.seen import SeenRows
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import Learner, LoggedPredictions, make_learner
from ipr_mlflow.reliability import make_method
from ipr_mlflow.reliability.base import gather_evidence

BATCH_ROWS = 20_000  # bounds the memory that a prediction takes


class ReliabilityRegressor(EstimatorPart, RegressorMixin, BaseEstimator, name="regressor"):
    """An outcome model, an estimate of each prediction's error, and calibrated intervals.

    Parameters
    ----------
    outcome : a learner's name (knn, lr, nn, rf, rt, svr, xgb, mlp_ml, mlp_bayes, mlp_bootstrap)
        or any regressor. One wrapped in `FrozenEstimator` is never refitted.
    reliability : "auto", "constant", "variance", a heuristic's or learner's name, or any regressor.
    outcome_params, reliability_params : hyperparameters of each stage; `tune` fills them in.
    confidence_level : the share of targets that intervals should hold, unless a call overrides it.
    error_scale : "absolute", or "relative" to measure `tolerance` and the `reliability` rank in
        error over |prediction|.
    log_target : the outcome model learns the logarithm; outputs stay in the original units.
    bounds : (low, high), either of which may be None; clips `lower` and `upper`.
    calibrate_by : a column whose values each get their own coverage.
    cv : number of folds, or a splitter. By default 10, 5 or 3 folds: the more rows, the fewer.
    n_jobs : how many folds are fitted at once.
    random_state : seeds the folds and the named learners.
    """

    def __init__(
        self,
        outcome: Any = "xgb",
        reliability: Any = "auto",
        *,
        outcome_params: dict[str, Any] | None = None,
        reliability_params: dict[str, Any] | None = None,
        confidence_level: float = 0.95,
        error_scale: str = "absolute",
        log_target: bool = False,
        bounds: tuple[float | None, float | None] | None = None,
        calibrate_by: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.outcome = outcome
        self.reliability = reliability
        self.outcome_params = outcome_params
        self.reliability_params = reliability_params
        self.confidence_level = confidence_level
        self.error_scale = error_scale
        self.log_target = log_target
        self.bounds = bounds
        self.calibrate_by = calibrate_by
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        outcome_data: tuple[Any, Any] | None = None,
    ) -> Self:
        """Fit both stages and calibrate, on errors taken out of fold.

        Rows that share a value of `groups` are held out together. With `time`, folds are
        consecutive periods. `outcome_data=(X0, y0)` are a frozen model's own training rows.
        """
        seed = draw_seed(self.random_state)
        outcome = self.make_outcome(seed)
        method = make_method(self.reliability, self.reliability_params, seed)
        reader, rows, outcome_rows = self.read_training(
            X, y, seed, outcome_data, sample_weight=sample_weight, groups=groups, time=time
        )
        evidence = gather_evidence(
            outcome,
            rows,
            make_folds(self.cv, rows.target, rows.units, timed=time is not None),
            outcome_rows=outcome_rows,
            max_rows=method.max_rows,
            seed=seed,
            n_jobs=self.n_jobs,
        )
        estimate = method.fit(evidence)
        if method.caveat:
            warnings.warn(method.caveat, stacklevel=2)

        self.reader_, self.outcome_, self.reliability_ = reader, evidence.final.model, method
        self._calibrate(
            evidence.held_out, estimate, reader.schema.select(X).iloc[evidence.positions]
        )
        known = rows if outcome_rows is None else rows + outcome_rows
        self.seen_, self.target_name_ = SeenRows(known), _name_of(y)
        self.familiarity_ = Familiarity(known.features, seed)
        return self

    def conformalize(self, X: Any, y: Any) -> Self:
        """Recalibrate on fresh rows, which gives split conformal prediction's exact guarantee."""
        table = self._select(X)
        target = check_target(y, len(table))
        if not len(table):
            raise InputError("conformalize needs rows to calibrate on, got none.")
        rows = self._predicted_rows(table)[0].but(target=target)
        if n_seen := self.seen_.among(rows, fitted_only=True).sum():
            warnings.warn(
                f"{n_seen} of these {len(rows)} rows were used to fit the model, so its intervals "
                "will be too narrow. Recalibrate on fresh rows only.",
                stacklevel=2,
            )
        self._calibrate(rows, self.reliability_.estimate(rows, self.outcome_), table)
        self.seen_.recalibrated_on(rows)
        return self

    def has_seen(self, X: Any, y: Any) -> np.ndarray:
        """Which rows were used to fit or calibrate the model, and so cannot test it."""
        rows, _ = self.reader_.read(self._select(X))
        return self.seen_.among(rows.but(target=check_target(y, len(rows))))

    def predict(self, X: Any) -> np.ndarray:
        return self._predicted_rows(self._select(X))[0].prediction

    def predict_reliability(
        self, X: Any, confidence_level: float | None = None, tolerance: float | None = None
    ) -> pd.DataFrame:
        """Each row's prediction, expected error, reliability rank, interval and familiarity.

        With a `tolerance`, `p_within` is the probability that the error is at most that.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        return self.predict_levels(X, [level], tolerance)[0]

    def predict_levels(
        self, X: Any, confidence_levels: Sequence[float], tolerance: float | None = None
    ) -> list[pd.DataFrame]:
        """`predict_reliability` at several levels, for the cost of one."""
        table = self._select(X)
        batches = [
            self._outputs(table.iloc[start : start + BATCH_ROWS], confidence_levels, tolerance)
            for start in range(0, max(len(table), 1), BATCH_ROWS)
        ]
        return [pd.concat(at) if len(at) > 1 else at[0] for at in zip(*batches, strict=True)]

    def make_outcome(self, seed: int) -> Learner:
        """The unfitted outcome model."""
        return make_learner(
            self.outcome, "outcome", self.outcome_params, seed, log_target=self.log_target
        )

    def read_training(
        self, X: Any, y: Any, seed: int, outcome_data: Any = None, **per_row: Any
    ) -> tuple[Reader, Rows, Rows | None]:
        """Check the settings against the data before any work, and read `fit`'s arguments."""
        self._check_settings()
        outcome = self.make_outcome(seed)
        if outcome_data is not None and not (outcome.frozen and len(outcome_data) == 2):
            raise InputError(
                "outcome_data must be the pair (X, y) that a frozen outcome model was trained on. "
                "Wrap the model in FrozenEstimator, or pass all rows as X and y."
            )
        logged = [self.outcome.column] if isinstance(self.outcome, LoggedPredictions) else []
        reader = Reader(
            X,
            None if outcome_data is None else outcome_data[0],
            keep_table=not (isinstance(self.outcome, str) and isinstance(self.reliability, str)),
            not_features=logged,
        )
        if self.calibrate_by is not None:
            reader.schema.column(self.calibrate_by)
        rows = reader.labelled(X, y, seed=seed, **per_row)
        outcome.check(rows)
        make_method(self.reliability, self.reliability_params, seed).check(outcome, rows)
        if outcome_data is None:
            return reader, rows, None
        return reader, rows, _apart_from(rows, reader.labelled(*outcome_data))

    @property
    def schema_(self) -> Schema:
        """The columns that the model takes."""
        return self.reader_.schema

    @property
    def n_features_in_(self) -> int:
        return len(self.reader_.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self.reader_.schema.names
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("The model was fitted without text column names.")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_settings(self) -> None:
        rows_needed(self.confidence_level)
        if self.error_scale not in ("absolute", "relative"):
            raise InputError(
                f"error_scale must be 'absolute' or 'relative', got {self.error_scale!r}."
            )
        self._bounds()

    def _bounds(self) -> tuple[float, float]:
        try:
            low, high = (None, None) if self.bounds is None else self.bounds
            low, high = (
                float("-inf" if low is None else low),
                float("inf" if high is None else high),
            )
        except (TypeError, ValueError):
            low = high = np.nan
        if not low < high:
            raise InputError(
                f"bounds must be (low, high) in that order, such as (0, None), got {self.bounds!r}."
            )
        return low, high

    def _select(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "familiarity_")
        return self.reader_.schema.select(X)

    def _labels(self, table: pd.DataFrame) -> np.ndarray | None:
        by = self.calibrate_by
        return None if by is None else self.reader_.schema.column(by).labels(table[by])

    def _calibrate(self, rows: Rows, estimate: Estimate, table: pd.DataFrame) -> None:
        relative = self.error_scale == "relative"
        self.calibration_ = Calibration(rows, estimate, self._labels(table), relative=relative)

    def _predicted_rows(self, table: pd.DataFrame) -> tuple[Rows, np.ndarray]:
        rows, novel = self.reader_.read(table)
        return rows.but(prediction=self.outcome_.predict(rows)), novel

    def _outputs(
        self, table: pd.DataFrame, levels: Sequence[float], tolerance: float | None
    ) -> list[pd.DataFrame]:
        rows, novel = self._predicted_rows(table)
        estimate = self.reliability_.estimate(rows, self.outcome_) if len(rows) else Estimate.none()
        calibration, labels = self.calibration_, self._labels(table)
        before = {
            "prediction": rows.prediction,
            "expected_error": calibration.expected_error(estimate),
            "reliability": calibration.reliability(estimate, rows.prediction),
        }
        after = {
            "unfamiliar": novel | self.familiarity_.is_unfamiliar(rows.features),
            **self.outcome_.std_parts(rows),
        }
        if tolerance is not None:
            after["p_within"] = calibration.p_within(estimate, labels, rows.prediction, tolerance)
        frames = []
        for level in levels:
            lower, upper = np.clip(calibration.interval(estimate, labels, level), *self._bounds())
            columns = {**before, "lower": lower, "upper": upper, **after}
            frames.append(pd.DataFrame(columns, index=table.index))
        return frames


def _apart_from(rows: Rows, outcome_rows: Rows) -> Rows | None:
    """A frozen model's training rows, without any that would show a held-out row its target."""
    repeated = SeenRows(rows).among(outcome_rows)
    if repeated.any():
        warnings.warn(
            f"{repeated.sum()} of the outcome model's training rows are among the labelled rows. "
            "Its errors on them are too small, so intervals will be too narrow. Leave them out.",
            stacklevel=4,
        )
    return None if repeated.all() else outcome_rows[~repeated]


def _name_of(y: Any) -> str | None:
    name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    return name if isinstance(name, str) else None


def draw_seed(random_state: Any) -> int:
    """One integer from anything that scikit-learn accepts as a `random_state`."""
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**31:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
