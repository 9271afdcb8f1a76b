"""A regressor that also says how far off each prediction is likely to be."""

import copy
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.baseline import Baseline
from ipr_mlflow.core.calibrated import Calibrated
from ipr_mlflow.core.calibration import Calibration
from ipr_mlflow.core.cautions import cautions
from ipr_mlflow.core.estimate import Estimate
from ipr_mlflow.core.familiarity import Familiarity
from ipr_mlflow.core.fingerprints import cell_fingerprints, row_fingerprints
from ipr_mlflow.core.folds import make_folds
from ipr_mlflow.core.inputs import Reader
from ipr_mlflow.core.labels import taken, with_labels
from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.predictor import Predictor
from ipr_mlflow.core.reasons import Background
from ipr_mlflow.core.review import ReviewRule
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.seen import SeenRows
from ipr_mlflow.core.settings import check_settings, read_bounds
from ipr_mlflow.core.settings import draw_seed as draw_seed
from ipr_mlflow.core.totals import Misfit, Sharing
from ipr_mlflow.core.updating import Intake, Updates
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import Learner, LoggedPredictions, make_learner
from ipr_mlflow.reliability import make_method
from ipr_mlflow.reliability.base import gather_evidence


class ReliabilityRegressor(
    Predictor, EstimatorPart, RegressorMixin, BaseEstimator, name="regressor"
):
    """An outcome model, an estimate of each prediction's error, and calibrated intervals.

    Parameters
    ----------
    outcome : str or regressor
        "auto" for a blend of learners, a learner's name (knn, lr, nn, rf, rt, svr, xgb, mlp_ml,
        mlp_bayes, mlp_bootstrap), or any regressor. One in a `FrozenEstimator` is never refitted.
    reliability : str or regressor
        "auto", "constant", "variance", a heuristic's or learner's name, or any regressor.
    outcome_params, reliability_params : dict, optional
        Each stage's hyperparameters. `tune` fills them in.
    confidence_level : float
        The share of targets that intervals should hold, unless a call overrides it.
    tolerance : float, optional
        Adds `p_within`, the probability of an error at most this, unless a call overrides it.
    min_precision : float, optional
        With `tolerance`, adds `accept`. At least this share of accepted rows are within it.
    error_scale : {"absolute", "relative"}
        "relative" measures `tolerance` and the `reliability` rank in error over |prediction|.
    log_target : bool
        The outcome model learns the logarithm. Outputs stay in the original units.
    bounds : (low, high), optional
        The range of the target, which limits its distribution. Either end may be None.
    calibrate_by : column name, optional
        Each of its values gets its own coverage.
    cv : int or splitter, optional
        By default 10, 5 or 3 folds: the more rows, the fewer.
    n_jobs : int, optional
        How many folds are fitted at once.
    random_state : int or RandomState, optional
        Seeds the folds and the named learners.

    Attributes
    ----------
    review_ : ReviewRule or None
        With `min_precision`: the threshold behind `accept`, and how it did on held-out rows.
    n_calibration_rows_ : int
        How many held-out rows calibrate the model. A level of 0.95 needs 39.
    intake_ : named tuple
        How many labels the last `update` learned, knew already, and found too old.

    Examples
    --------
    >>> from ipr_mlflow import ReliabilityRegressor
    >>> from ipr_mlflow.data import friedman
    >>> X, y = friedman(400, random_state=0)
    >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
    >>> outputs = model.predict_reliability(X[300:], confidence_level=0.9)
    >>> bool(y[300:].between(outputs.lower, outputs.upper).mean() > 0.8)
    True
    """

    _intake = Intake(0, 0, 0)

    def __init__(
        self,
        outcome: Any = "xgb",
        reliability: Any = "auto",
        *,
        outcome_params: dict[str, Any] | None = None,
        reliability_params: dict[str, Any] | None = None,
        confidence_level: float = 0.95,
        tolerance: float | None = None,
        min_precision: float | None = None,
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
        self.tolerance = tolerance
        self.min_precision = min_precision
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

        Parameters
        ----------
        X, y : table and one number per row
        sample_weight : one number per row, optional
            Reaches every fit and the calibration.
        groups : one value per row, optional
            Rows that share a value, such as a patient's, are held out together.
        time : one date or number per row, optional
            Folds are then consecutive periods.
        outcome_data : (X, y), optional
            A frozen outcome model's own training rows. They never give errors.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.n_calibration_rows_
        300
        """
        seed = draw_seed(self.random_state)
        outcome = self.make_outcome(seed)
        method = make_method(self.reliability, self.reliability_params, seed)
        reader, rows, outcome_rows = self.read_training(
            X, y, seed, outcome_data, sample_weight=sample_weight, groups=groups, time=time
        )
        table = reader.schema.select(X)
        self._caution(rows, table, related := _units_name(groups, time))
        with no_autologging():
            evidence = gather_evidence(
                outcome,
                rows,
                make_folds(self.cv, rows.target, rows.units, timed=time is not None),
                outcome_rows=outcome_rows,
                max_rows=method.max_rows,
                seed=seed,
                timed=time is not None,
                n_jobs=self.n_jobs,
            )
            estimate = method.fit(evidence)
        if method.caveat:
            warnings.warn(method.caveat, stacklevel=2)

        self.reader_, self.outcome_, self.reliability_ = reader, evidence.final.model, method
        held_out, positions = evidence.held_out, evidence.positions
        calibrated = self._calibrate(held_out, estimate, table.iloc[positions])
        cells = cell_fingerprints(reader.schema, table)
        self.sharing_ = Sharing(held_out, calibrated, cells, positions, related=bool(related))
        self.background_ = Background.of(reader.schema, table, seed)
        self.seen_, self.target_name_ = SeenRows(cells, rows.target, rows.units), _name_of(y)
        if outcome_data is not None:
            self.seen_.also_fitted_on(self._fingerprints(*outcome_data))
        known = rows if outcome_rows is None else rows + outcome_rows
        self.familiarity_ = Familiarity(known.features, seed, reader.zeros)
        return self

    def conformalize(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Recalibrate on fresh rows, which gives split conformal prediction's exact guarantee.

        They replace the earlier calibration rows and any updates, and the review rule is found
        anew from the present `tolerance` and `min_precision`. The keywords are those of `fit`.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.conformalize(X[300:], y[300:]).n_calibration_rows_
        100
        """
        table = self._select(X)
        self._check_settings()
        if not len(table):
            raise InputError("conformalize needs rows to calibrate on, got none.")
        rows = self.reader_.labelled(
            table, y, sample_weight=sample_weight, groups=groups, time=time
        )
        self._caution(rows, table, related := _units_name(groups, time))
        counted = np.flatnonzero(rows.weight_or_ones)
        rows, table = rows[counted], table.iloc[counted]
        keys = self.seen_.keys(self.reader_, table, rows.target)
        if n_seen := self.seen_.among(keys, fitted_only=True).sum():
            warnings.warn(
                f"{n_seen} of these {len(rows)} rows were used to fit the model, so its intervals "
                "will be too narrow. Recalibrate on fresh rows only.",
                stacklevel=2,
            )
        prediction, estimate = self._estimate(table)
        rows = rows.but(prediction=prediction)
        calibrated = self._calibrate(rows, estimate, table, self.calibration_)
        self.seen_.recalibrated_on(keys)
        self.background_ = self.background_ or Background.of(self.schema_, table, 0)
        if not self.sharing_:
            cells, everyone = cell_fingerprints(self.schema_, table), np.arange(len(rows))
            self.sharing_ = Sharing(rows, calibrated, cells, everyone, related=bool(related))
        return self

    def update(self, X: Any, y: Any, *, time: Any = None) -> Self:
        """Take in labels as they arrive. All but the predictions then follows the recent errors.

        Labels may come late, out of order or twice. Rows whose target is missing are skipped.
        `time` is a date or number for each row, or one for all; without it, these rows count as
        the newest. `intake_` tells what became of them.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.update(X[300:], y[300:], time=range(100)).intake_
        Intake(learned=100, repeated=0, too_old=0)
        """
        table, target, time = with_labels(self._select(X), y, time)
        fresh = ~self.seen_.among(self.seen_.keys(self.reader_, table, target))
        table, target, time = table[fresh], target[fresh], taken(time, fresh)
        keys, (prediction, estimate) = self._fingerprints(table, target), self._estimate(table)
        rows = Rows(np.empty((len(table), 0)), target=target, prediction=prediction)
        fitted = self.calibration_
        updates = self.updates_ or Updates(fitted.scores.values, fitted.scores.weight)
        known, scores = updates.knows(keys), estimate.drawn_score(target, keys / 2.0**64)
        intake = updates.take(keys, scores, rows.error, fitted.expected_error(estimate), time)
        self._intake = intake._replace(repeated=intake.repeated + int((~fresh).sum()))
        if intake.learned:
            self.updates_, self._followed = updates, None
        if intake.learned and self.review_:
            new = np.flatnonzero(updates.knows(keys) & ~known)
            calibrated = self._calibrated(estimate[new], table.iloc[new])
            self.review_ = self.review_.following(rows[new], calibrated)
        return self

    def without_updates(self) -> Self:
        """A copy that answers as it did when fitted. Updating it leaves this model as it is."""
        fitted = copy.copy(self)
        fitted.updates_ = fitted._followed = None
        fitted.review_ = self.review_ and (self.review_.fitted or self.review_)
        return fitted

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
        own = reader.labelled(*outcome_data)
        cells = cell_fingerprints(reader.schema, reader.schema.select(X))
        keys = row_fingerprints(reader.schema, reader.schema.select(outcome_data[0]), own.target)
        return reader, rows, _apart_from(own, SeenRows(cells, rows.target, rows.units).among(keys))

    @property
    def intake_(self) -> Intake:
        """How many labels the last `update` learned, knew already, and found too old."""
        return self._intake

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_settings(self) -> None:
        check_settings(
            self.confidence_level, self.error_scale, self.bounds, self.tolerance, self.min_precision
        )

    def _caution(self, rows: Rows, table: pd.DataFrame, held_together: str) -> None:
        bounds, logged = read_bounds(self.bounds), self.log_target
        for sentence in cautions(rows, table.index, bounds, held_together, log_target=logged):
            warnings.warn(sentence, stacklevel=3)

    def _calibrate(
        self,
        rows: Rows,
        estimate: Estimate,
        table: pd.DataFrame,
        earlier: Calibration | None = None,
    ) -> Calibrated:
        labels, relative = self._labels(table), self.error_scale == "relative"
        self.calibration_ = Calibration(rows, estimate, labels, relative=relative, earlier=earlier)
        expected = self.calibration_.expected_error(estimate)
        residual = rows.target - rows.prediction
        self.baseline_ = Baseline(self.schema_, table, residual, expected, rows.units)
        self.review_ = self.updates_ = self._followed = None
        calibrated = self._calibrated(estimate, table)
        self.misfit_ = Misfit.of(rows, calibrated)
        if self.tolerance is not None and self.min_precision is not None:
            self.review_ = ReviewRule.of(
                rows, calibrated, self.tolerance, self.min_precision, relative=relative
            )
            if self.review_.threshold is None:
                warnings.warn(self.review_.message, stacklevel=3)
        return calibrated


def _units_name(groups: Any, time: Any) -> str:
    """What the rows that are held out together are called, if the user gave any."""
    return "groups" if groups is not None else "" if time is None else "times"


def _apart_from(outcome_rows: Rows, repeated: np.ndarray) -> Rows | None:
    """A frozen model's training rows, without any that would show a held-out row its target."""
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
