"""What a fitted model answers. `ReliabilityRegressor` adds how it is fitted."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ipr_mlflow.core.answers import Answers
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.baseline import Baseline
from ipr_mlflow.core.calibrated import Calibrated
from ipr_mlflow.core.calibration import Calibration
from ipr_mlflow.core.distribution import PredictiveDistribution
from ipr_mlflow.core.estimate import Estimate
from ipr_mlflow.core.familiarity import Familiarity
from ipr_mlflow.core.fingerprints import cell_fingerprints, row_fingerprints
from ipr_mlflow.core.inputs import Reader, check_target
from ipr_mlflow.core.outputs import Output, check_count, describe
from ipr_mlflow.core.reasons import Background, reason_texts
from ipr_mlflow.core.review import ReviewRule
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.sample import rows_needed
from ipr_mlflow.core.schema import Schema
from ipr_mlflow.core.seen import SeenRows
from ipr_mlflow.core.settings import read_bounds
from ipr_mlflow.core.totals import PRIOR_ROWS, Misfit, Sharing, Tally, keys_of
from ipr_mlflow.core.updating import Updates
from ipr_mlflow.errors import InputError

if TYPE_CHECKING:
    from ipr_mlflow.learners import Learner
    from ipr_mlflow.reliability.base import Method

BATCH_ROWS = 20_000  # bounds the memory that a prediction takes


class Predictor:
    # The settings that answering reads.
    confidence_level: float
    tolerance: float | None
    min_precision: float | None
    bounds: tuple[float | None, float | None] | None
    calibrate_by: Any

    reader_: Reader
    outcome_: "Learner"
    reliability_: "Method"
    calibration_: Calibration
    familiarity_: Familiarity
    seen_: SeenRows
    # Parts that a model may lack, if only because it was saved before they existed.
    review_: ReviewRule | None = None
    misfit_: Misfit | None = None
    sharing_: Sharing | None = None
    background_: Background | None = None
    baseline_: Baseline | None = None
    updates_: Updates | None = None
    _followed: Calibration | None = None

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
        seen = self.seen_.among(self.seen_.keys(self.reader_, table, check_target(y, len(table))))
        return seen | self.updates_.knows(self._fingerprints(table, y)) if self.updates_ else seen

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
            shares = self._contributions(table, columns["expected_error"])
            columns["reasons"] = reason_texts(self.schema_, table, shares, most_reasons)
            columns["unfamiliar_reason"] = self.familiarity_.reasons(self.reader_, table)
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
        return self.answer(X).distribution

    def predict_total(
        self, X: Any, by: Any = None, confidence_level: float | None = None
    ) -> pd.DataFrame:
        """The sum of the rows' targets: a table of `rows`, `total`, `lower` and `upper`.

        `by` is the name of one of X's columns, or has one value per row. Its values are the
        index; without it there is one row. The interval allows for errors that cancel, and for
        those that similar rows share.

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
        level = self._level(confidence_level)

        def tally(X: Any, by: Any) -> Tally:
            table, keys = self._select(X), keys_of(X, by)
            cells = cell_fingerprints(self.schema_, table)
            return Tally.of(self._answer(table).calibrated, cells, keys, level)

        tallies = reduce(add, (tally(X, by) for X, by in batches))
        misfit = self.misfit_ or Misfit(0.0, 1.0, 2 / self.n_calibration_rows_)
        shared = max(misfit.shared, self.updates_.shared if self.updates_ else 0)
        if not self.sharing_ and len(tallies.sums) > 1:
            shared += 1 / PRIOR_ROWS
            warnings.warn(
                "This model was saved without a measure of the error that similar rows share, so "
                "a tenth is assumed. Fit it again, or conformalize it on fresh rows.",
                stacklevel=3,
            )
        misfit = replace(misfit, shared=shared)
        return tallies.table(level, read_bounds(self.bounds), misfit, self.sharing_)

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

    @property
    def schema_(self) -> Schema:
        """The columns that the model takes."""
        return self.reader_.schema

    @property
    def n_calibration_rows_(self) -> int:
        return len(self.calibration_.scores)

    @property
    def stages_keeping_rows_(self) -> list[str]:
        """The stages whose saved form holds training rows."""
        stages: dict[str, Any] = {"outcome": self.outcome_, "reliability": self.reliability_}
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

    @property
    def _calibration(self) -> Calibration:
        """The one in force: as fitted, or as the updates have moved it."""
        if self.updates_ and not self._followed:
            self._followed = self.calibration_.following(self.updates_)
        return self._followed or self.calibration_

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
