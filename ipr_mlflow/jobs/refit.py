"""Which model `train` logs: the one that it tested, or one that has learned the test rows too."""

from collections.abc import Callable
from typing import NamedTuple

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.kinds.forecast_log import brought_up_to_date
from ipr_mlflow.evaluation.promotion.holdout import errors_have_changed
from ipr_mlflow.evaluation.promotion.recalibration import (
    can_calibrate,
    halves_in_time,
    needs_recalibrating,
)
from ipr_mlflow.regressor import ReliabilityRegressor


def check_refit(rows: Labelled, test: Labelled) -> None:
    if lacking := _roles_lacking(rows, test):
        raise InputError(f"refit needs {lacking[0]} for the test rows too. Use test_share instead.")


def refits_by_default(tested: ReliabilityRegressor, rows: Labelled, test: Labelled) -> bool:
    """Where rows have a clock, the newest say the most about those to come.

    A forecaster needs no new fit for that: `logged_model` updates its histories.
    """
    has_clock = rows.time is not None or any(n.kind == "later" for n in tested.fitted_.new_rows)
    return has_clock and not tested.timeline_ and not _roles_lacking(rows, test)


class Logged(NamedTuple):
    model: ReliabilityRegressor
    notes: list[str]  # if it is not the tested one
    recalibrated: bool = False


def logged_model(
    tested: ReliabilityRegressor,
    fit: Callable[[Labelled], ReliabilityRegressor],
    split: tuple[Labelled, Labelled, Labelled],
    champion: ReliabilityRegressor | None,
    *,
    refit: bool,
) -> Logged:
    """`split` is all rows, those of training, and those of the test."""
    everything, rows, test = split
    if tested.timeline_:
        if not refit and (updated := brought_up_to_date(tested, everything.counted)):
            return Logged(updated, ["The logged model was then updated on all later labels."])
    elif not refit:
        return Logged(tested, [])
    elif champion and test.time is not None:
        recalibrates = needs_recalibrating(tested, test)
        if recalibrates or errors_have_changed(tested, champion, test):
            earlier, latest = halves_in_time(test.counted)  # `update` takes no weights
            return _following(fit(rows + earlier), latest, recalibrates=recalibrates)
    return Logged(fit(everything), ["The logged model was refitted on every row after this test."])


def _following(model: ReliabilityRegressor, latest: Labelled, *, recalibrates: bool) -> Logged:
    """The model once its intervals follow the `latest` rows, which it was not fitted on."""
    note = (
        "Errors have changed, so the logged model was refitted on all but the latest "
        f"{len(latest):,} rows"
    )
    if recalibrates and can_calibrate(model, latest, model.confidence_level):
        model.conformalize(latest.X, latest.y, **latest.fit_options)
        return Logged(model, [f"{note}, and calibrated on those alone."], recalibrated=True)
    model.update(latest.X, latest.y, time=latest.time)
    return Logged(model, [f"{note}, and updated on those."])


def _roles_lacking(rows: Labelled, test: Labelled) -> list[str]:
    given = [role for role, values in rows.fit_options.items() if values is not None]
    return [role for role in given if test.fit_options[role] is None]
