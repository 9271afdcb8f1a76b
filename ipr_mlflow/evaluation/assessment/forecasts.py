"""What the test of a model with a timeline adds: horizons, sizes of series, and a few examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.columns.timeline import Stamps, as_column, written_span
from ipr_mlflow.decisions.answers import Answers
from ipr_mlflow.evaluation.assessment.breakdowns import summaries
from ipr_mlflow.evaluation.assessment.resampling import Bootstrap
from ipr_mlflow.forecasts.forecaster import Forecaster

MOST_HORIZONS, N_SIZES = 8, 3  # lines of the tables
N_WORST, MOST_TIMES = 2, 90  # series in the fan chart, and its length
INNER_LEVEL = 0.5


class Fan(NamedTuple):
    """One series. `points` has time, target, prediction, and the ends of two intervals."""

    is_typical: bool
    name: str | None  # None if its data are not to be shown; `points` then holds scaled errors
    coverage: float
    points: pd.DataFrame


@dataclass(frozen=True)
class Forecasts:
    """The tables are those of `breakdowns`, with a `group` that names each line."""

    by_horizon: pd.DataFrame
    by_size: pd.DataFrame
    fans: list[Fan]


def judge_forecasts(
    state: Forecaster,
    table: pd.DataFrame,
    target: np.ndarray,
    answers: Answers,
    judged: pd.DataFrame,
    level: float,
    bootstrap: Bootstrap,
    *,
    show_rows: bool,
) -> Forecasts:
    stamps = state.stamps(table)
    horizon = _parts(state.history.rhythm.steps_ahead(stamps), MOST_HORIZONS)
    spans = pd.Series(stamps.horizon).groupby(horizon).agg(["min", "max"])
    horizons = [_between(least, most, stamps.clock) for least, most in spans.to_numpy()]
    if state.timeline.cutoff is None:
        horizons = ["the next time"]

    # By the predictions: a series with large targets may just have had large errors.
    mean_size = pd.Series(np.abs(answers.prediction)).groupby(stamps.series).transform("mean")
    size = _parts(mean_size.to_numpy(), N_SIZES)
    counts = pd.Series(stamps.series).groupby(size).nunique()
    words = [["all"], ["smaller", "larger"], ["smallest", "middle", "largest"]][len(counts) - 1]
    sizes = [f"{word} {count:,} series" for word, count in zip(words, counts, strict=True)]

    points = answers.table(level)[["prediction", "lower", "upper"]].reset_index(drop=True)
    points[["inner_lower", "inner_upper"]] = answers.calibrated.interval(min(INNER_LEVEL, level))
    points["target"] = target
    fans = []
    for is_typical, rows in _examples(judged["coverage"], stamps.series, level):
        name = state.timeline.series_names(state.reader.schema, table.iloc[rows[:1]])[0]
        drawn = rows[_end_to_end(stamps[rows])][-MOST_TIMES:]
        shown = points.iloc[drawn] if show_rows else _as_errors(points.iloc[drawn])
        shown = shown.assign(time=as_column(stamps.time[drawn], stamps.clock))
        coverage = float(judged["coverage"].iloc[rows].mean())
        fans.append(Fan(is_typical, name if show_rows else None, coverage, shown))
    return Forecasts(
        summaries(horizon, judged, level, bootstrap).assign(group=horizons),
        summaries(size, judged, level, bootstrap).assign(group=sizes),
        fans,
    )


def _parts(values: np.ndarray, most: int) -> np.ndarray:
    """Number the rows by their value's place among the distinct ones, in so many equal parts."""
    distinct, place = np.unique(values, return_inverse=True)
    return place * min(most, len(distinct)) // len(distinct)


def _between(least: float, most: float, clock: str) -> str:
    return " to ".join(dict.fromkeys(written_span(span, clock) for span in (least, most)))


def _examples(
    covered: pd.Series, series: np.ndarray, level: float
) -> list[tuple[bool, np.ndarray]]:
    """The rows of the series whose misses most exceed chance, and then of the median one."""
    by_series = covered.groupby(series)
    surplus = ((level - by_series.mean()) * np.sqrt(by_series.size())).sort_values(ascending=False)
    typical = len(surplus) // 2
    worst = [place for place in range(min(N_WORST, typical)) if surplus.iloc[place] > 0]
    return [
        (place == typical, by_series.indices[surplus.index[place]]) for place in [*worst, typical]
    ]


def _end_to_end(stamps: Stamps) -> np.ndarray:
    """The positions of whole forecasts, each of which begins where the one before has ended."""
    order, chosen = np.lexsort([stamps.time, stamps.cutoff]), []
    end, cutoff = -np.inf, np.nan
    for row in order:
        if stamps.cutoff[row] >= end or stamps.cutoff[row] == cutoff:
            chosen.append(row)
            end, cutoff = stamps.time[row], stamps.cutoff[row]
    return np.array(chosen)


def _as_errors(points: pd.DataFrame) -> pd.DataFrame:
    """From the prediction, in units of the mean error, which tells neither level nor size."""
    errors = points.sub(points["prediction"], axis="index")
    return errors / (errors["target"].abs().mean() or 1)
