"""Everything that labelled rows say about a model's reliability, as tables and numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ipr_mlflow.columns.arguments import check_weights
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.calibration import relative_error
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.core.formats import number, percent
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.evaluation.assessment.acceptance import Acceptance, judge_acceptance
from ipr_mlflow.evaluation.assessment.binning import bin_table
from ipr_mlflow.evaluation.assessment.breakdowns import by_expected_error, by_group, by_level
from ipr_mlflow.evaluation.assessment.checks import Tested, run_checks
from ipr_mlflow.evaluation.assessment.drivers import driver_table, find_drivers
from ipr_mlflow.evaluation.assessment.forecasts import Forecasts, judge_forecasts
from ipr_mlflow.evaluation.assessment.least_reliable import least_reliable
from ipr_mlflow.evaluation.assessment.metrics import (
    measured_correction,
    measured_correlation,
    measured_metrics,
    misleads,
)
from ipr_mlflow.evaluation.assessment.new_rows import judge_new_rows
from ipr_mlflow.evaluation.assessment.own_intervals import judge_own_intervals
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.assessment.review import kept_curve, review_table
from ipr_mlflow.evaluation.assessment.segments import find_segments
from ipr_mlflow.evaluation.finding import Finding, Measured
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.naming import least_named
from ipr_mlflow.evaluation.new_codes import grouped_by_new_codes
from ipr_mlflow.evaluation.resampling import Bootstrap
from ipr_mlflow.regressor import ReliabilityRegressor

LEVELS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 5_000_000  # for segments and drivers
PLOTTED_ROWS = 1_500
SMALLEST_DIVISOR = 0.01  # of the mean |prediction|


@dataclass(frozen=True)
class Assessment:
    """`metrics` and `measured`, which adds confidence intervals, are in the target's units.

    If `relative`, every other error and width is divided by |prediction|. A table's `x_low` and
    `x_high` are the confidence interval of `x`.
    """

    target: str | None
    outcome: str
    method: str
    metrics: dict[str, float]
    measured: dict[str, Measured]
    promise: Promise
    weighted: bool
    relative: bool
    n_rows: int
    n_sampled: int
    n_near_zero: int  # predictions too small to divide by
    resampled: str  # "rows", "groups" or "periods"
    n_resampled: int

    error: Measured
    expected_error: float
    error_ratio: Measured  # actual over expected
    misleads: bool
    correlation: Measured
    correction: Measured  # the share by which the corrected prediction lowers the RMSE

    points: pd.DataFrame
    by_level: pd.DataFrame
    by_expected_error: pd.DataFrame
    by_name: str | None
    by_group: pd.DataFrame | None
    review: pd.DataFrame
    kept: pd.DataFrame
    segments: pd.DataFrame
    drivers: pd.DataFrame
    acceptance: Acceptance | None
    checks: dict[str, Finding]
    new_rows: list[Finding]
    own_intervals: list[Finding]  # one, if the model's own quantiles were logged
    least_reliable: pd.DataFrame | None  # only with `show_rows`
    forecasts: Forecasts | None  # with a timeline

    @property
    def confidence_level(self) -> float:
        return self.promise.level

    def write(self, error: float) -> str:
        """An error or a width from one of the tables."""
        return percent(error) if self.relative else number(error)

    @property
    def has_skill(self) -> bool:
        """The estimate beats the best constant one, beyond chance."""
        return self.measured["reliability_skill"].low > 0

    @property
    def ranks_errors(self) -> bool:
        """Larger estimates go with larger errors, even if their size is off."""
        return self.correlation.low > 0


def assess(
    model: ReliabilityRegressor,
    rows: Labelled,
    *,
    confidence_level: float | None = None,
    tolerance: float | str | None = None,
    min_precision: float | None = None,
    show_rows: bool = False,
    seed: int = 0,
) -> Assessment:
    """Judge a fitted model on rows that it has not seen, as `model.labelled` gives them.

    The rows' `by` splits the results. Confidence intervals resample whole `groups`, new codes or
    periods of `time`. Weights count in every mean and share, and a row of weight 0 is left out.

    `tolerance` and `min_precision` default to the model's own. `show_rows` keeps the data of the
    few least reliable rows, and lets rare labels be named.
    """
    level = model.confidence_level if confidence_level is None else confidence_level
    model = model.knowing(rows.X, rows.y)
    rows = grouped_by_new_codes(model, rows[check_weights(rows.sample_weight, len(rows)) > 0])
    target, table = rows.target, model.fitted_.select(rows.X)
    answers = model.answer(table)
    outputs = answers.against(target, level).drop(columns="accept", errors="ignore")

    relative, size = model.error_scale == "relative", outputs["prediction"].abs().to_numpy()
    # A prediction near zero would otherwise decide every mean by itself.
    divisor = (
        np.maximum(size, SMALLEST_DIVISOR * size.mean() or 1) if relative else np.ones(len(size))
    )
    judged = judge(target, outputs, divisor)
    error, expected = judged["error"].to_numpy(), judged["expected_error"].to_numpy()
    scaled = relative_error(error, expected)
    bootstrap = Bootstrap.from_errors(scaled, **rows.fit_options, seed=seed)
    acceptance = judge_acceptance(answers, target, bootstrap, tolerance, min_precision)
    of_rule = acceptance.review.measured if acceptance and acceptance.review else {}
    metrics = reliability_metrics(target, outputs, level, bootstrap.weights)
    promise = Promise.from_model(model, level)
    at_level = {
        Promise.from_model(model, other): judge(target, answers.table(other), divisor)
        for other in sorted({level, *filter(model.supports, LEVELS)})
    }

    by_name = groups = forecasts = None
    if rows.by is not None:
        by_name = str("group" if rows.by.name is None else rows.by.name)
        groups = by_group(rows.by, judged, promise, bootstrap, least_named(show_rows))
    if series := kind_of(model.timeline_).series(model, table):
        found = target, answers, judged, promise, bootstrap
        forecasts = judge_forecasts(series, *found, show_rows=show_rows)

    sample = sample_index(len(table), min(SAMPLE_ROWS, SAMPLE_CELLS // table.shape[1]), seed)
    # Groups and series have their own ranking, which no other section may contradict.
    ranked = {by_name, *map(str, series.columns if series else [])}
    searched = [column for column in model.schema_.columns if str(column.name) not in ranked]
    columns = bin_table(searched, table.iloc[sample], least_named(show_rows))
    sampled = judged.iloc[sample]
    drivers = find_drivers(columns, expected[sample], bootstrap.weights[sample])
    return Assessment(
        target=model.target_name_ or rows.y.name,
        outcome=_method_name(model.outcome),
        method=_method_name(model.reliability),
        metrics=metrics | {name: found.value for name, found in of_rule.items()},
        measured=measured_metrics(target, outputs, level, bootstrap) | of_rule,
        promise=promise,
        weighted=bool(np.ptp(bootstrap.weights)),
        relative=relative,
        n_rows=len(target),
        n_sampled=len(sample),
        n_near_zero=int((divisor > size).sum()) if relative else 0,
        resampled=bootstrap.resampled,
        n_resampled=bootstrap.n_resampled,
        error=bootstrap.mean(error),
        expected_error=bootstrap.average(expected),
        error_ratio=bootstrap.statistic(np.divide, error, expected),
        misleads=misleads(expected * divisor, error * divisor, bootstrap),
        correlation=measured_correlation(expected, error, bootstrap),
        correction=measured_correction(target, outputs, bootstrap),
        points=judged.iloc[sample_index(len(judged), PLOTTED_ROWS, seed)],
        by_level=by_level(at_level, bootstrap),
        by_expected_error=by_expected_error(judged, promise, bootstrap),
        by_name=by_name,
        by_group=groups,
        review=review_table(judged, bootstrap),
        kept=kept_curve(judged, bootstrap.weights),
        segments=find_segments(columns, sampled, bootstrap[sample], [d.worst for d in drivers]),
        drivers=driver_table(drivers, sampled, bootstrap[sample]),
        acceptance=acceptance,
        checks=run_checks(
            Tested(model, rows, outputs, answers.distribution, level, bootstrap, seed)
        ),
        new_rows=list(judge_new_rows(model, table, judged, promise, bootstrap)),
        own_intervals=list(
            judge_own_intervals(model, table, target, answers.distribution, level, bootstrap)
        ),
        least_reliable=least_reliable(model, table, target, judged, level) if show_rows else None,
        forecasts=forecasts,
    )


def judge(target: np.ndarray, outputs: pd.DataFrame, divisor: Any = 1.0) -> pd.DataFrame:
    """How each row went. `coverage` is whether its interval held the target."""
    outputs = outputs.reset_index(drop=True)
    error = (target - outputs["prediction"]).abs()
    return pd.DataFrame(
        {
            # Rounding has patterns of its own, which must not be reported as the model's.
            "error": error.where(error > 1e-13 * np.abs(target).mean(), 0.0) / divisor,
            "expected_error": outputs["expected_error"] / divisor,
            "width": (outputs["upper"] - outputs["lower"]) / divisor,
            "coverage": (outputs["lower"] <= target) & (target <= outputs["upper"]),
            "reliability": outputs["reliability"],
        }
    )


def _method_name(choice: Any) -> str:
    """A name as it was given, or else the class of the estimator that does the work."""
    if isinstance(choice, FrozenEstimator):
        return f"{_method_name(choice.estimator)}, not refitted"
    if isinstance(choice, Pipeline):
        return f"{_method_name(choice[-1])} in a pipeline"
    return choice if isinstance(choice, str) else type(choice).__name__
