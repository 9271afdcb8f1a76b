"""A regressor that also says how far off each prediction is likely to be."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ipr_mlflow.core.answers import Answers
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.baseline import Baseline
from ipr_mlflow.core.calibrated import Calibrated
from ipr_mlflow.core.calibration import Calibration
from ipr_mlflow.core.cautions import cautions
from ipr_mlflow.core.distribution import PredictiveDistribution
from ipr_mlflow.core.estimate import Estimate
from ipr_mlflow.core.familiarity import Familiarity
from ipr_mlflow.core.fingerprints import cell_fingerprints, row_fingerprints
from ipr_mlflow.core.folds import make_folds
from ipr_mlflow.core.inputs import Reader, check_target
from ipr_mlflow.core.labels import taken, with_labels
from ipr_mlflow.core.outputs import Output, check_count, describe
from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.reasons import Background, reason_texts
from ipr_mlflow.core.review import ReviewRule
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.sample import rows_needed
from ipr_mlflow.core.schema import Schema
from ipr_mlflow.core.seen import SeenRows
from ipr_mlflow.core.settings import check_settings, read_bounds
from ipr_mlflow.core.settings import draw_seed as draw_seed
from ipr_mlflow.core.totals import Sharing, Tally, keys_of
from ipr_mlflow.core.updating import Intake, Updates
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

    # What a model lacks if it was saved before these existed.
    review_: ReviewRule | None = None
    sharing_: Sharing | None = None
    background_: Background | None = None
    baseline_: Baseline | None = None
    updates_: Updates | None = None
    # Not saved.
    _followed: Calibration | None = None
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

        Rows that share a value of `groups` are held out together. With `time`, folds are
        consecutive periods. `outcome_data=(X0, y0)` are a frozen model's own training rows.
        """
        seed = draw_seed(self.random_state)
        outcome = self.make_outcome(seed)
        method = make_method(self.reliability, self.reliability_params, seed)
        reader, rows, outcome_rows = self.read_training(
            X, y, seed, outcome_data, sample_weight=sample_weight, groups=groups, time=time
        )
        table = reader.schema.select(X)
        self._caution(rows, table, groups, time)
        with no_autologging():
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
        held_out, positions = evidence.held_out, evidence.positions
        calibrated = self._calibrate(held_out, estimate, table.iloc[positions])
        cells, related = cell_fingerprints(reader.schema, table), _units_name(groups, time)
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
        """Recalibrate on fresh rows, which gives split conformal prediction's exact guarantee."""
        table = self._select(X)
        self._check_settings()
        if not len(table):
            raise InputError("conformalize needs rows to calibrate on, got none.")
        rows = self.reader_.labelled(
            table, y, sample_weight=sample_weight, groups=groups, time=time
        )
        self._caution(rows, table, groups, time)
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
            cells, related = cell_fingerprints(self.schema_, table), _units_name(groups, time)
            everyone = np.arange(len(rows))
            self.sharing_ = Sharing(rows, calibrated, cells, everyone, related=bool(related))
        return self

    def update(self, X: Any, y: Any, *, time: Any = None) -> Self:
        """Take in labels as they arrive."""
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

    def has_seen(self, X: Any, y: Any) -> np.ndarray:
        """Which rows were used to fit or calibrate the model, and so cannot test it."""
        table = self._select(X)
        seen = self.seen_.among(self.seen_.keys(self.reader_, table, check_target(y, len(table))))
        return seen | self.updates_.knows(self._fingerprints(table, y)) if self.updates_ else seen

    def predict(self, X: Any) -> np.ndarray:
        table = self._select(X)
        return self.outcome_.predict(self.reader_.read(table)[0])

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
        """Each row's prediction, expected error, reliability rank, interval and familiarity."""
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
            shares = self._contributions(table, columns["expected_error"])
            columns["reasons"] = reason_texts(self.schema_, table, shares, most_reasons)
            columns["unfamiliar_reason"] = self.familiarity_.reasons(self.reader_, table)
        return pd.DataFrame(columns, table.index, copy=False)

    def predict_levels(
        self, X: Any, confidence_levels: Sequence[float], tolerance: Any = None
    ) -> list[pd.DataFrame]:
        """`predict_reliability` at several levels, for the cost of one."""
        answers = self.answer(X)
        return [answers.table(self._level(level), tolerance) for level in confidence_levels]

    def predict_distribution(self, X: Any) -> PredictiveDistribution:
        """Each row's calibrated distribution, from which all other answers are read."""
        return self.answer(X).distribution

    def predict_total(
        self, X: Any, by: Any = None, confidence_level: float | None = None
    ) -> pd.DataFrame:
        """The sum of the rows' targets, with an interval."""
        totals = self.total_of_batches([(X, by)], confidence_level)
        return totals.reindex([0], fill_value=0) if by is None else totals

    def total_of_batches(
        self, batches: Iterable[tuple[Any, Any]], confidence_level: float | None = None
    ) -> pd.DataFrame:
        """`predict_total` for pairs of X and `by`, of which only one is in memory at a time."""
        level = self._level(confidence_level)

        def tally(X: Any, by: Any) -> Tally:
            table, keys = self._select(X), keys_of(X, by)
            cells = cell_fingerprints(self.schema_, table)
            return Tally.of(self._answer(table).calibrated, cells, keys, level)

        tallies = reduce(add, (tally(X, by) for X, by in batches))
        least = max(1 / self.n_calibration_rows_, self.updates_.shared if self.updates_ else 0)
        return tallies.table(level, read_bounds(self.bounds), self.sharing_, least)

    def explain(self, X: Any) -> pd.DataFrame:
        """How much each column adds to each row's expected error."""
        table = self._select(X)
        shares = self._contributions(table, self._expected_error(table))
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
        return rows_needed(confidence_level) <= len(self._calibration.scores)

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
    def schema_(self) -> Schema:
        """The columns that the model takes."""
        return self.reader_.schema

    @property
    def n_calibration_rows_(self) -> int:
        return len(self.calibration_.scores)

    @property
    def intake_(self) -> Intake:
        """How many labels the last `update` learned, knew already, and found too old."""
        return self._intake

    @property
    def stages_keeping_rows_(self) -> list[str]:
        """The stages whose saved form holds training rows."""
        stages = {"outcome": self.outcome_, "reliability": self.reliability_}
        return [name for name, stage in stages.items() if stage.keeps_rows]

    @property
    def keeps_words_(self) -> bool:
        """Whether the saved form holds words of the training text."""
        return self.reader_.keeps_words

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

    @property
    def _calibration(self) -> Calibration:
        """The one in force: as fitted, or as the updates have moved it."""
        if self.updates_ and not self._followed:
            self._followed = self.calibration_.following(self.updates_)
        return self._followed or self.calibration_

    def _check_settings(self) -> None:
        check_settings(
            self.confidence_level, self.error_scale, self.bounds, self.tolerance, self.min_precision
        )

    def _caution(self, rows: Rows, table: pd.DataFrame, groups: Any, time: Any) -> None:
        for sentence in cautions(
            rows,
            table.index,
            read_bounds(self.bounds),
            held_together=_units_name(groups, time),
            log_target=self.log_target,
        ):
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
        expected, residual = (
            self.calibration_.expected_error(estimate),
            rows.target - rows.prediction,
        )
        self.baseline_ = Baseline(self.schema_, table, residual, expected, rows.units)
        self.review_ = self.updates_ = self._followed = None
        calibrated = self._calibrated(estimate, table)
        if self.tolerance is not None and self.min_precision is not None:
            self.review_ = ReviewRule.of(
                rows, calibrated, self.tolerance, self.min_precision, relative=relative
            )
            if self.review_.threshold is None:
                warnings.warn(self.review_.message, stacklevel=3)
        return calibrated

    def _calibrated(self, estimate: Estimate, table: pd.DataFrame) -> Calibrated:
        return self._calibration.apply(estimate, self._labels(table), read_bounds(self.bounds))

    def _select(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "familiarity_")
        return self.schema_.select(X)

    def _level(self, confidence_level: float | None) -> float:
        return self.confidence_level if confidence_level is None else confidence_level

    def _labels(self, table: pd.DataFrame) -> np.ndarray | None:
        by = self.calibrate_by
        return None if by is None else self.schema_.column(by).labels(table[by])

    def _fingerprints(self, X: Any, y: Any) -> np.ndarray:
        table = self.schema_.select(X)
        return row_fingerprints(self.schema_, table, check_target(y, len(table)))

    def _predicted(self, table: pd.DataFrame) -> Iterator[tuple[Rows, np.ndarray, Estimate]]:
        """Batches of rows with their predictions, which of them are novel, and their estimates."""
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            batch = table if len(table) <= BATCH_ROWS else table.iloc[start : start + BATCH_ROWS]
            rows, novel = self.reader_.read(batch)
            with no_autologging():  # some heuristics refit the outcome model
                rows = rows.but(prediction=self.outcome_.predict(rows))
                estimate = len(rows) and self.reliability_.estimate(rows, self.outcome_)
            yield rows, novel, estimate or Estimate.none()

    def _estimate(self, table: pd.DataFrame) -> tuple[np.ndarray, Estimate]:
        parts = [(rows.prediction, estimate) for rows, _, estimate in self._predicted(table)]
        predictions, estimates = zip(*parts, strict=True)
        return np.concatenate(predictions), Estimate.joined(estimates)

    def _expected_error(self, table: pd.DataFrame) -> np.ndarray:
        return self._calibration.expected_error(self._estimate(table)[1])

    def _answer(self, table: pd.DataFrame) -> Answers:
        if self.min_precision is not None and not self.review_:
            raise InputError(
                "min_precision was set after fitting, so there is no review rule yet. "
                "Call fit again, or conformalize on fresh rows."
            )
        estimates, batches = [], []
        for rows, novel, estimate in self._predicted(table):
            unfamiliar = novel | self.familiarity_.is_unfamiliar(rows.features)
            std_parts = self.outcome_.std_parts(rows)
            batches.append({"prediction": rows.prediction, "unfamiliar": unfamiliar, **std_parts})
            estimates.append(estimate)
        notes = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        prediction, estimate = notes.pop("prediction"), Estimate.joined(estimates)
        return Answers(
            table.index,
            prediction,
            self.calibration_.reliability(estimate, prediction),
            notes,
            self._calibration,
            self._calibrated(estimate, table),
            self.tolerance,
            self.review_,
        )

    def _contributions(self, table: pd.DataFrame, error: np.ndarray) -> np.ndarray:
        background = self.background_ or Background.typical(self.schema_)
        return background.contributions(self.schema_, table, error, self._expected_error)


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
