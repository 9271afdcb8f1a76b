"""Everything that only models of older formats use, so that the other packages have no past.

This package is frozen. Its parts are no longer fitted, and are saved and loaded by name as any
other. None derives from a live class, so a change to one cannot move an old model's answers.

A migration takes the fields of a fitted state as one format saved them, and returns those that the
next format has otherwise. `format_1` reads that format's files into format 2's parts.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ...forecasts.forecaster import Forecaster
from ...model.fitted import Fitted
from ...model.settings import AnswerSettings
from ...regressor import ReliabilityRegressor
from . import (  # noqa: F401  (importing a module makes its parts known by name)
    auto_format_1,
    auto_format_2,
    auto_format_3,
    calibration,
    columns,
    doubts,
    familiarity,
    forecasts,
    head,
    label_log,
    neighbours,
    reasons,
    totals,
    updating,
)

Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]

# For each format, what takes a state to the next one, in order.
MIGRATIONS: dict[int, list[Migration]] = {
    2: [calibration.migrate, columns.migrate, doubts.migrate, familiarity.migrate, totals.migrate],
    3: [forecasts.migrate, label_log.migrate, reasons.migrate],
}


def migrated(model: ReliabilityRegressor, format_version: int) -> ReliabilityRegressor:
    """Formats 1 to 3 have the state's fields beside the settings, each ending in an underscore."""
    saved = vars(model)
    params = {name: value for name, value in saved.items() if not name.endswith("_")}
    state = {name[:-1]: value for name, value in saved.items() if name.endswith("_")}
    if not state:
        return model
    state["settings"] = AnswerSettings.restore(
        {field.name: params[field.name] for field in fields(AnswerSettings)}
    )
    for version, migrations in MIGRATIONS.items():
        for migrate in migrations if version >= format_version else []:
            state |= migrate(state)
    kind = Forecaster if "history" in state else Fitted
    kept = {field.name: state[field.name] for field in fields(kind) if field.name in state}
    return ReliabilityRegressor.restore(params | {"fitted_": kind.restore(kept)})
