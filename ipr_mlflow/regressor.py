"""A regressor that also says how far off each prediction is likely to be.

The estimator checks arguments, picks a kind of fitted state, and passes calls on to that state.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .columns.arguments import check_target
from .columns.labelled import Labelled
from .columns.schema import Schema
from .columns.timeline import Timeline
from .conformal.distribution import PredictiveDistribution
from .conformal.sample import rows_needed
from .core.arguments import check_count
from .core.parts import EstimatorPart
from .decisions.answers import Answers
from .decisions.outputs import Output, describe
from .decisions.reasons import reason_texts
from .decisions.review import ReviewRule
from .errors import InputError
from .forecasts.forecaster import Forecaster
from .learners import Learner
from .learners.own import warn_if_fitted
from .model.fitted import Fitted
from .model.fitting import TuningSet, TuningSize
from .model.settings import AnswerSettings, Settings
from .reliability.base import Method
from .updates.updating import Intake

NO_INTAKE = Intake(0, 0, 0)


class ReliabilityRegressor(EstimatorPart, RegressorMixin, BaseEstimator, name="regressor"):
    """An outcome model, an estimate of each prediction's error, and calibrated intervals.

    A fitted model answers by the settings that it was fitted with. Only `confidence_level` and
    `tolerance`, which are defaults for a call, may be changed without a new fit.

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
    timeline : Timeline, optional
        Makes X a log of forecasts. A row's distribution then comes from its series' errors up to
        its cutoff, and folds roll forward in time.
    cv : int or splitter, optional
        By default 10, 5 or 3 folds: the more rows, the fewer.
    n_jobs : int, optional
        How many folds are fitted at once. By default, `auto`, `xgb` and `rf` use every core that
        the process may. The answers do not depend on it.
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

    fitted_: Fitted
    _intake = NO_INTAKE

    def __init__(
        self,
        outcome: Any = "auto",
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
        timeline: Timeline | None = None,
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
        self.timeline = timeline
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
        per_row = {"sample_weight": sample_weight, "groups": groups, "time": time}
        settings, rows = self.settings, read_labelled(self.timeline, X, y, **per_row)
        warn_if_fitted(self.outcome)
        self.fitted_, self._intake = self._kind.fit(settings, rows, outcome_data), NO_INTAKE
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
        rows = self.labelled(X, y, sample_weight=sample_weight, groups=groups, time=time)
        self.fitted_ = self.fitted_.conformalize(self.settings.answering, rows)
        self._intake = NO_INTAKE
        return self

    def update(self, X: Any, y: Any, *, time: Any = None, ids: Any = None) -> Self:
        """Take in labels as they arrive. All but the predictions then follows the recent errors.

        Labels may come late, out of order or twice. Rows whose target is missing are skipped.
        `time` is a date or number for each row, or one for all; without it, these rows count as
        the newest. `ids` has a value for each row, or several columns: a label with a known id
        replaces the earlier one. `intake_` tells what became of them.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.update(X[300:], y[300:], time=range(100)).intake_
        Intake(learned=100, repeated=0, too_old=0)
        """
        rows = self.arrived(X, y, time=time, ids=ids)
        self.fitted_, self._intake = self.fitted_.update(rows)
        return self

    def as_served(
        self,
        X: Any,
        y: Any,
        *,
        time: Any = None,
        ids: Any = None,
        confidence_level: float | None = None,
        answers: Answers | None = None,
    ) -> pd.DataFrame:
        """The answer that each row got before the model learned its label, by position.

        `status` is "served" for a label in the log of updates, and "fresh" for one that the model
        has not learned, which gets today's answer. So do those that cannot test the model:
        "trained" ones, and "forgotten" ones, which the log does not hold or which precede all
        that it does. The other columns are
        `prediction`, `expected_error`, the ends `pit_low` and `pit_high` of the target's PIT and,
        with a level, `lower` and `upper`. `answers` saves a pass, if you have `answer(X)`.
        """
        rows = self.arrived(X, y, time=time, ids=ids)
        answers = answers or self.fitted_.knowing(rows).answer(self._select(X))
        return self.fitted_.as_served(rows, answers, confidence_level)

    def without_updates(self) -> Self:
        """A copy that answers as it did when fitted. Updating it leaves this model as it is."""
        model = copy.copy(self)
        model.fitted_, model._intake = self.fitted_.without_updates(), NO_INTAKE
        return model

    def knowing(self, X: Any, y: Any) -> Self:
        """The model by which to judge these rows, whose targets may have gaps.

        With a timeline, that is a copy whose histories have these labels, as nightly updates
        would have given them: a row reads only those up to its cutoff. Otherwise it is this model.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.knowing(X[300:], y[300:]) is model
        True
        """
        if y is None or (fitted := self.fitted_.knowing(self.arrived(X, y))) is self.fitted_:
            return self
        model = copy.copy(self)
        model.fitted_ = fitted
        return model

    def has_seen(self, X: Any, y: Any) -> np.ndarray:
        """Which rows were used to fit, calibrate or update the model, and so cannot test it.

        A row is known by its inputs and its target, to the digits of a float32.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.has_seen(X[298:302], y[298:302]).tolist()
        [True, True, False, False]
        """
        table = self._select(X)
        return self.fitted_.has_seen(table, check_target(y, len(table)))

    def predict(self, X: Any) -> np.ndarray:
        """The outcome model's predictions, as an array.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> ReliabilityRegressor("lr", "lr").fit(X[:300], y[:300]).predict(X[300:]).shape
        (100,)
        """
        table = self._select(X)
        return self.fitted_.predict(table)

    def predict_reliability(
        self,
        X: Any,
        confidence_level: float | None = None,
        tolerance: Any = None,
        *,
        quantiles: Any = None,
        above: Any = None,
        corrected: bool = False,
        reasons: int | None = None,
    ) -> pd.DataFrame:
        """Each row's prediction, expected error, reliability rank, interval and familiarity.

        Parameters
        ----------
        X : table
            Has the training columns, in any order and of any type. Others are ignored.
        confidence_level : float, optional
            The share of targets that the intervals should hold. By default the model's own.
        tolerance : float, one per row, or text such as "10%", optional
            Adds `p_within`, the probability that the error is at most that. A percentage is of
            the prediction. By default the model's own, which `accept` always uses.
        quantiles : list of float, optional
            Adds a column for each: `q50` for 0.5, `q97_5` for 0.975.
        above : float or one per row, optional
            Adds `p_above`, the probability that the target exceeds that.
        corrected : bool
            Adds `corrected_prediction`, the distribution's mean.
        reasons : int, optional
            Adds `reasons`, which names up to this many columns that raise the expected error
            most, and `unfamiliar_reason`.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> list(model.predict_reliability(X[300:]))
        ['prediction', 'expected_error', 'reliability', 'lower', 'upper', 'unfamiliar']
        >>> list(model.predict_reliability(X[300:], tolerance="10%", quantiles=[0.95]))[6:]
        ['p_within', 'q95']
        """
        table = self._select(X)
        most_reasons = check_count(reasons or 0, "reasons")
        columns = self._answer(table).columns(
            self._level(confidence_level),
            tolerance,
            quantiles=quantiles,
            above=above,
            corrected=corrected,
        )
        if most_reasons:
            shares = self.fitted_.contributions(table, columns["expected_error"])
            columns["reasons"] = reason_texts(self.schema_, table, shares, most_reasons)
            columns["unfamiliar_reason"] = self.fitted_.unfamiliar_reasons(table)
        return pd.DataFrame(columns, table.index, copy=False)

    def predict_levels(
        self, X: Any, confidence_levels: Sequence[float], tolerance: Any = None
    ) -> list[pd.DataFrame]:
        """`predict_reliability` at several levels, for the cost of one.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> narrow, wide = model.predict_levels(X[300:], [0.5, 0.95])
        >>> bool((narrow.upper < wide.upper).all())
        True
        """
        answers = self.answer(X)
        return [answers.table(self._level(level), tolerance) for level in confidence_levels]

    def predict_distribution(self, X: Any) -> PredictiveDistribution:
        """Each row's calibrated distribution, from which all other answers are read.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.predict_distribution(X[300:]).quantile([0.05, 0.95]).shape
        (100, 2)
        """
        table = self._select(X)
        return self.fitted_.distribution(table)

    def predict_total(
        self, X: Any, by: Any = None, confidence_level: float | None = None
    ) -> pd.DataFrame:
        """The sum of the rows' targets: a table of `rows`, `total`, `lower` and `upper`.

        `by` is the name of one of X's columns or a list of them, or has one value per row. Its
        values are the index; without it there is one row. The interval allows for errors that
        cancel, and for those that similar rows share.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> model.predict_total(X[300:], by=["north", "south"] * 50).rows.to_dict()
        {'north': 50, 'south': 50}
        """
        totals = self.total_of_batches([(X, by)], confidence_level)
        return totals.reindex([0], fill_value=0) if by is None else totals

    def total_of_batches(
        self, batches: Iterable[tuple[Any, Any]], confidence_level: float | None = None
    ) -> pd.DataFrame:
        """`predict_total` for pairs of X and `by`, of which only one is in memory at a time."""
        check_is_fitted(self)
        return self.fitted_.totals(batches, self._level(confidence_level))

    def explain(self, X: Any) -> pd.DataFrame:
        """How much each column adds to each row's expected error, in the target's units.

        The table has the model's input columns and `baseline`, the expected error of ordinary
        rows. Each row sums to its `expected_error`. It takes 160 or more predictions a row.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(400, random_state=0)
        >>> model = ReliabilityRegressor("lr", "lr", random_state=0).fit(X[:300], y[:300])
        >>> explained = model.explain(X[300:]).sum(axis=1)
        >>> bool((explained - model.predict_reliability(X[300:]).expected_error).abs().max() < 1e-9)
        True
        """
        table = self._select(X)
        error = self.fitted_.expected_error(table)
        shares = self.fitted_.contributions(table, error)
        baseline = "baseline"
        while baseline in self.schema_.names:
            baseline += "_"
        return pd.DataFrame(shares, table.index, [*self.schema_.names, baseline])

    def answer(self, X: Any) -> Answers:
        """One pass through the models, from which any level or option can then be read."""
        return self._answer(self._select(X))

    def output_columns(self, *, reasons: int | None = None, **options: Any) -> list[Output]:
        """The columns that `predict_reliability` gives, with these options if any."""
        options.pop("confidence_level", None)
        names = list(self.answer(pd.DataFrame(columns=self.schema_.names)).columns(**options))
        names[3:3] = ["lower", "upper"]
        return [*map(describe, names + ["reasons", "unfamiliar_reason"] * bool(reasons))]

    def supports(self, confidence_level: float) -> bool:
        """Whether there are enough calibration rows for this level."""
        return rows_needed(confidence_level) <= len(self.fitted_.in_force.scores)

    def labelled(self, X: Any, y: Any, **per_row: Any) -> Labelled:
        """Rows that are to judge or calibrate the fitted model."""
        self._select(X)
        return read_labelled(self.timeline_, X, y, **per_row)

    def arrived(self, X: Any, y: Any, **per_row: Any) -> Labelled:
        """Those rows for the fitted model whose targets are known so far, which may be none."""
        self._select(X)
        return (self.timeline_.labelled if self.timeline_ else Labelled.arrived)(X, y, **per_row)

    def tuning_set(self, rows: Labelled, outcome_data: Any, size: TuningSize) -> TuningSet:
        return self._kind.tuning_set(self.settings, rows, outcome_data, size)

    @property
    def settings(self) -> Settings:
        """The constructor's arguments as they stand, checked."""
        given = self.get_params(deep=False)
        answering = {field.name: given.pop(field.name) for field in fields(AnswerSettings)}
        return Settings(AnswerSettings(**answering), **given)

    @property
    def schema_(self) -> Schema:
        """The columns that the model takes."""
        return self.fitted_.reader.schema

    @property
    def timeline_(self) -> Timeline | None:
        """The timeline that the model was fitted with."""
        return getattr(self.fitted_, "timeline", None)

    @property
    def target_name_(self) -> str | None:
        return self.fitted_.target_name

    @property
    def outcome_(self) -> Learner:
        return self.fitted_.outcome

    @property
    def reliability_(self) -> Method:
        return self.fitted_.reliability

    @property
    def review_(self) -> ReviewRule | None:
        return self.fitted_.review

    @property
    def intake_(self) -> Intake:
        """How many labels the last `update` learned, knew already, and found too old."""
        return self._intake

    @property
    def n_calibration_rows_(self) -> int:
        return len(self.fitted_.calibration.scores)

    @property
    def stages_keeping_rows_(self) -> list[str]:
        """The stages whose saved form holds training rows."""
        stages: dict[str, Any] = {"outcome": self.outcome_, "reliability": self.reliability_}
        return [name for name, stage in stages.items() if stage.keeps_rows]

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self.schema_.names
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("The model was fitted without text column names.")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _select(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.fitted_.select(X)

    @property
    def _kind(self) -> type[Fitted]:
        return Fitted if self.timeline is None else Forecaster

    def _answer(self, table: pd.DataFrame) -> Answers:
        if self.min_precision is not None and not self.review_:
            raise InputError(
                "min_precision was set after fitting, so there is no review rule yet. "
                "Call fit again, or conformalize on fresh rows."
            )
        return replace(self.fitted_.answer(table), tolerance=self.tolerance)

    def _level(self, confidence_level: float | None) -> float:
        return self.confidence_level if confidence_level is None else confidence_level


def read_labelled(timeline: Timeline | None, X: Any, y: Any, **per_row: Any) -> Labelled:
    """A table needs every target. A log of forecasts has rows whose actuals are still to come."""
    if timeline is None:
        return Labelled.checked(X, y, **per_row)
    if not isinstance(timeline, Timeline):
        raise InputError(
            "timeline must be a Timeline, such as Timeline(time='date', series='store'), "
            f"got {timeline!r:.60}."
        )
    return timeline.labelled(X, y, **per_row).not_empty()
