"""A regressor that also says how far off each prediction is likely to be.

The estimator checks arguments, picks a kind of fitted state, and passes calls on to that state.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .columns.arguments import weights_as_given
from .columns.labelled import Labelled
from .columns.schema import Schema, as_table
from .columns.timeline import Timeline
from .conformal.distribution import PredictiveDistribution
from .core.parts import EstimatorPart
from .decisions.answers import Answers
from .decisions.outputs import Output
from .decisions.review import ReviewRule
from .errors import InputError
from .forecasts.forecaster import Forecaster
from .learners import Learner
from .learners.own import warn_if_fitted
from .model.fitted import Fitted
from .model.fitting import TuningSet, TuningSize
from .model.settings import AnswerSettings, Settings
from .reliability.base import Method
from .targets.distribution import JointDistribution
from .targets.labelled import LabelledTargets, are_several
from .targets.settings import params_for
from .targets.several import Several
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

    fitted_: Any  # `Fitted`, `Forecaster` or `Several`, which have the same verbs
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
            For several targets, `y` is a table or a 2-D array, which may have gaps.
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
        rows = read_labelled(self.timeline, X, y, **per_row)
        warn_if_fitted(self.outcome)
        if isinstance(rows, LabelledTargets):
            self.fitted_ = Several.fit(self._settings_by_target(rows.names), rows, outcome_data)
        else:
            self.fitted_ = self._kind.fit(self.settings, rows, outcome_data)
        self._intake = NO_INTAKE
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
        names = self.target_names_
        settings = self._settings_by_target(names) if names else self.settings.answering
        self.fitted_ = self.fitted_.conformalize(settings, rows)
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
        return self.fitted_.as_served(self._select(X), rows, confidence_level, answers)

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
        rows, seen = self.arrived(X, y), np.zeros(len(self._select(X)), bool)
        seen[rows.position] = self.fitted_.has_seen(rows)
        return seen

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of the predictions, for targets as `fit` takes them. Several give their mean."""
        rows, predictions = self.labelled(X, y, sample_weight=sample_weight), self.predict(X)
        targets = rows.target.reshape(len(rows), -1)
        predictions = predictions[rows.position].reshape(targets.shape)
        weight = weights_as_given(rows.sample_weight, len(rows))
        scores = [
            r2_score(target[known], predicted[known], sample_weight=weight[known])
            for target, predicted, known in zip(
                targets.T, predictions.T, ~np.isnan(targets.T), strict=True
            )
        ]
        return float(np.mean(scores))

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
        joint: bool = False,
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
        joint : bool
            With several targets, all of a row's intervals hold at once. Their columns are
            `<target>_<column>`, and `tolerance` and `above` may be a dict by target.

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
        table, level = self._select(X), self._level(confidence_level)
        if not isinstance(joint, bool | np.bool_):
            raise InputError(f"joint must be True or False, got {joint!r}.")
        [columns] = self._state.outputs(
            table,
            [self.fitted_.level_of_each(level) if joint else level],
            tolerance=tolerance,
            quantiles=quantiles,
            above=above,
            corrected=corrected,
            reasons=reasons,
        )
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
        table, levels = self._select(X), [*map(self._level, confidence_levels)]
        at_levels = self._state.outputs(table, levels, tolerance=tolerance)
        return [pd.DataFrame(columns, table.index) for columns in at_levels]

    def predict_distribution(self, X: Any) -> PredictiveDistribution | JointDistribution:
        """Each row's calibrated distribution, from which all other answers are read.

        With several targets it is a `JointDistribution`.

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
        return self.fitted_.explain(table)

    def answer(self, X: Any) -> Answers:
        """One pass through the models, from which any level or option can then be read."""
        table = self._select(X)
        return self._state.answer(table)

    def output_columns(self, **options: Any) -> list[Output]:
        """The columns that `predict_reliability` gives, with these options if any."""
        adding = {name: options[name] for name in options.keys() - {"confidence_level", "joint"}}
        return self._state.output_columns(**adding)

    def supports(self, confidence_level: float) -> bool:
        """Whether there are enough calibration rows for this level."""
        return self.fitted_.supports(confidence_level)

    def labelled(self, X: Any, y: Any, **per_row: Any) -> Labelled:
        """Rows that are to judge or calibrate the fitted model."""
        self._select(X)
        if self.target_names_ or self.timeline_:  # then some targets may be missing
            return self.arrived(X, y, **per_row).not_empty()
        return Labelled.checked(X, y, **per_row)

    def arrived(self, X: Any, y: Any, **per_row: Any) -> Labelled:
        """Those rows for the fitted model whose targets are known so far, which may be none."""
        self._select(X)
        if names := self.target_names_:
            return LabelledTargets.read(X, y, names, **per_row)
        if self.timeline_:  # its times may be spelled as in the training file
            return self.timeline_.labelled(self.schema_.standardised(as_table(X)), y, **per_row)
        return Labelled.arrived(X, y, **per_row)

    def by_target(self, names: Sequence[str] = ()) -> dict[str, Self]:
        """A model of each target alone. With the `names` of several, the models are unfitted.

        Examples
        --------
        >>> from ipr_mlflow import ReliabilityRegressor
        >>> from ipr_mlflow.data import friedman
        >>> X, y = friedman(100, random_state=0)
        >>> model = ReliabilityRegressor("lr", "constant").fit(X, y.to_frame("a").assign(b=-y))
        >>> model.by_target()["b"].predict(X).shape
        (100,)
        """
        if not names and not self.target_names_:
            return {self.target_name_ or "": self}
        states, params = {} if names else self.fitted_.states, self.get_params(deep=False)
        names = names or list(states)
        models = {name: type(self)(**params_for(name, params, names)) for name in names}
        for name, state in states.items():
            models[name].fitted_ = state
        return models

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
        return self.fitted_.schema

    @property
    def timeline_(self) -> Timeline | None:
        """The timeline that the model was fitted with."""
        return getattr(self.fitted_, "timeline", None)

    @property
    def target_name_(self) -> str | None:
        return self.fitted_.target_name

    @property
    def target_names_(self) -> list[str]:
        """The names of several targets. It is empty for a model of one."""
        return getattr(self.fitted_, "names", [])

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
        return self.fitted_.n_calibration_rows

    @property
    def stages_keeping_rows_(self) -> list[str]:
        """The stages whose saved form holds training rows."""
        return self.fitted_.stages_keeping_rows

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
        tags.target_tags.multi_output = True
        return tags

    def _select(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.fitted_.select(X)

    @property
    def _kind(self) -> type[Fitted]:
        return Fitted if self.timeline is None else Forecaster

    @property
    def _state(self) -> Any:
        """The fitted state, with the tolerance as it now stands."""
        return self.fitted_.with_goal(self.tolerance, self.min_precision)

    def _settings_by_target(self, names: Sequence[str]) -> dict[str, Settings]:
        return {name: model.settings for name, model in self.by_target(names).items()}

    def _level(self, confidence_level: float | None) -> float:
        return self.confidence_level if confidence_level is None else confidence_level


def read_labelled(timeline: Timeline | None, X: Any, y: Any, **per_row: Any) -> Labelled:
    """A table needs every target. A log of forecasts has rows whose actuals are still to come."""
    if are_several(y):
        if timeline is not None:
            raise InputError(
                "A timeline takes one target. Stack the targets in one column, and add their name "
                "to the timeline's series: its paths and totals then cover them together."
            )
        return LabelledTargets.read(X, y, **per_row).not_empty()
    if timeline is None:
        return Labelled.checked(X, y, **per_row)
    if not isinstance(timeline, Timeline):
        raise InputError(
            "timeline must be a Timeline, such as Timeline(time='date', series='store'), "
            f"got {timeline!r:.60}."
        )
    return timeline.labelled(X, y, **per_row).not_empty()
