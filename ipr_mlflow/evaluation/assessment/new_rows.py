"""Tell the error on known codes and dates apart from that on new codes and later dates.

A shuffled test has hardly any new ones. Their figures then come from the model's own folds.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.core.formats import number, percent, round_percent
from ipr_mlflow.evaluation.assessment.breakdowns import summaries
from ipr_mlflow.evaluation.assessment.checks import RECALIBRATE
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.resampling import Bootstrap
from ipr_mlflow.novelty.measured import Figures
from ipr_mlflow.regressor import ReliabilityRegressor

LEAST_ROWS = 30  # of a kind, for the test to give its figures


def judge_new_rows(
    model: ReliabilityRegressor,
    table: pd.DataFrame,
    judged: pd.DataFrame,
    promise: Promise,
    bootstrap: Bootstrap,
) -> Iterator[Finding]:
    """A finding for each column in which a new value costs accuracy."""
    write = percent if model.error_scale == "relative" else number
    for held_out, is_new in zip(model.fitted_.new_rows, model.fitted_.are_new(table), strict=True):
        if np.bincount(is_new, minlength=2).min() >= LEAST_ROWS:
            known, new = summaries(is_new, judged, promise, bootstrap).sort_index().itertuples()
            yield _both_tested(held_out, known, new, write)
        elif is_new.mean() < 0.5:
            yield _known_tested(held_out)
        else:
            yield _new_tested(held_out)


def _kinds(held_out: Figures) -> tuple[str, str]:
    """What to call known rows and new ones."""
    if held_out.kind == "code":
        return f"known values of {held_out.column}", "new ones"
    return f"values of {held_out.column} in training's range", "later ones"


def _known_tested(held_out: Figures) -> Finding:
    known, new = _kinds(held_out)
    where = f"up to {held_out.ahead} later" if held_out.ahead else f"for {new}"
    detail = (
        f"{where}, held-out errors were {number(held_out.mae)}, and widened "
        f"{round_percent(held_out.level)} intervals held {percent(held_out.coverage)}."
    )
    figures = {"new_mae": Measured(held_out.mae), "new_picp": Measured(held_out.coverage)}
    return Finding(Verdict.CAUTION, f"That is for {known}", detail, figures=figures)


def _new_tested(held_out: Figures) -> Finding:
    new = f"{'new' if held_out.kind == 'code' else 'later'} values of {held_out.column}"
    detail = f"for known ones, held-out errors were {number(held_out.known_mae)}."
    figures = {"known_mae": Measured(held_out.known_mae)}
    return Finding(Verdict.NOTE, f"That is for {new}", detail, figures=figures)


def _both_tested(held_out: Figures, known: Any, new: Any, write: Callable[[float], str]) -> Finding:
    names, figures = _kinds(held_out), {}
    for kind, line in (("known", known), ("new", new)):
        figures[f"{kind}_error"] = Measured(line.error, line.error_low, line.error_high)
        figures[f"{kind}_picp"] = Measured(line.coverage, line.coverage_low, line.coverage_high)
    detail = (
        f"{names[0]} are off by {write(known.error)} with a coverage of {percent(known.coverage)}, "
        f"and {names[1]} by {write(new.error)} with {percent(new.coverage)}."
    )
    if new.falls_short:
        return Finding(
            Verdict.FAILED, "New rows are missed too often", detail, *RECALIBRATE, figures
        )
    return Finding(Verdict.NOTE, "Known and new rows differ", detail, figures=figures)
