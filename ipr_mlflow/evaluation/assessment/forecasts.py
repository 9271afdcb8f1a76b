"""What the test of a model with a timeline adds: horizons, series, and a few of them to draw."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.columns.timeline import Stamps, as_column, written_span
from ipr_mlflow.decisions.answers import Answers
from ipr_mlflow.evaluation.assessment.breakdowns import summaries, summary
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.kinds.table import Series
from ipr_mlflow.evaluation.naming import UNNAMED, least_named
from ipr_mlflow.evaluation.resampling import Bootstrap

MOST_HORIZONS, N_SIZES = 8, 3  # lines of the tables
MOST_EXAMINED = 200  # series, of those that miss most
N_WORST, MOST_TIMES = 2, 90  # series in the fan chart, and its length
INNER_LEVEL = 0.5


class Fan(NamedTuple):
    """One series. `points` has time, target, prediction, and the ends of two intervals."""

    is_typical: bool
    name: str
    points: pd.DataFrame

    @property
    def held(self) -> pd.Series:
        return self.points["target"].between(self.points["lower"], self.points["upper"])


@dataclass(frozen=True)
class Forecasts:
    """The tables are those of `breakdowns`, with a `group` that names each line."""

    by_horizon: pd.DataFrame
    by_size: pd.DataFrame
    by_series: pd.DataFrame  # those that fall short, then others whose misses most exceed chance
    n_series: int
    fans: list[Fan]
    shows_values: bool  # else the fans hold scaled errors


def judge_forecasts(
    series: Series,
    target: np.ndarray,
    answers: Answers,
    judged: pd.DataFrame,
    promise: Promise,
    bootstrap: Bootstrap,
    *,
    show_rows: bool,
) -> Forecasts:
    stamps, level = series.stamps, promise.level
    horizon, horizons = _horizons(series)
    size, sizes = _sizes(stamps, answers.prediction)

    def name(rows: np.ndarray) -> str:
        return str(series.names.iloc[rows[0]]) if len(rows) >= least_named(show_rows) else UNNAMED

    ranked = _most_misses_first(judged["coverage"], stamps.series, level)
    by_series = pd.DataFrame(
        {"group": name(rows), **summary(judged.iloc[rows], promise, bootstrap[rows], len(ranked))}
        for rows in ranked[:MOST_EXAMINED]
    ).sort_values("falls_short", ascending=False, kind="stable")

    points = answers.table(level)[["prediction", "lower", "upper"]].reset_index(drop=True)
    points[["inner_lower", "inner_upper"]] = answers.calibrated.interval(min(INNER_LEVEL, level))
    points["target"] = target
    typical, fans = len(ranked) // 2, []
    worst = by_series.index[by_series["coverage"] < level].drop(typical, errors="ignore")
    for place in [*worst[:N_WORST], typical]:
        rows = ranked[place]
        drawn = rows[_end_to_end(stamps[rows])][-MOST_TIMES:]
        shown = points.iloc[drawn] if show_rows else _as_errors(points.iloc[drawn])
        shown = shown.assign(time=as_column(stamps.time[drawn], stamps.clock))
        fans.append(Fan(place == typical, name(rows), shown))
    return Forecasts(
        summaries(horizon, judged, promise, bootstrap).assign(group=horizons),
        summaries(size, judged, promise, bootstrap).assign(group=sizes),
        by_series.reset_index(drop=True),
        len(ranked),
        fans,
        show_rows,
    )


def _horizons(series: Series) -> tuple[np.ndarray, list[str]]:
    """Each row's part, and the parts' names."""
    part = _parts(series.steps_ahead, MOST_HORIZONS)
    if not series.has_cutoffs:
        return part, ["the next time"]
    spans = pd.Series(series.stamps.horizon).groupby(part).agg(["min", "max"]).to_numpy()
    return part, [_between(least, most, series.stamps.clock) for least, most in spans]


def _sizes(stamps: Stamps, prediction: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Likewise. Size goes by the predictions: large targets may just have been large errors."""
    mean_size = pd.Series(np.abs(prediction)).groupby(stamps.series).transform("mean")
    part = _parts(mean_size.to_numpy(), N_SIZES)
    counts = pd.Series(stamps.series).groupby(part).nunique()
    words = [["all"], ["smaller", "larger"], ["smallest", "middle", "largest"]][len(counts) - 1]
    return part, [f"{word} {count:,} series" for word, count in zip(words, counts, strict=True)]


def _parts(values: np.ndarray, most: int) -> np.ndarray:
    """Number the rows by their value's place among the distinct ones, in so many equal parts."""
    distinct, place = np.unique(values, return_inverse=True)
    return place * min(most, len(distinct)) // len(distinct)


def _between(least: float, most: float, clock: str) -> str:
    return " to ".join(dict.fromkeys(written_span(span, clock) for span in (least, most)))


def _most_misses_first(covered: pd.Series, series: np.ndarray, level: float) -> list[np.ndarray]:
    """Each series' rows, in the order of how far its misses exceed chance."""
    by_series = covered.groupby(series)
    surplus = (level - by_series.mean()) * np.sqrt(by_series.size())
    rows = by_series.indices
    return [rows[each] for each in surplus.sort_values(ascending=False).index]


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
