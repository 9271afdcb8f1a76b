"""Everything that only models of older formats use, so that the other packages have no past.

Each module here serves one area, and is found by being here. It may hold two things:

- Parts that are no longer fitted. They are saved and loaded by name, as any other.
- `upgrade(state, settings)`, which sees every fitted model that is loaded. `state` has the fields
  of `Fitted` as they were saved, those that the class has since lost included. It returns the
  fields to replace, and none if the state is today's. Upgrades run in the order of their modules'
  names.

The package `format_1` is no area. It reads that format's files, and no saved model carries it.
"""

import copy
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from ...regressor import ReliabilityRegressor


@cache
def areas() -> list[ModuleType]:
    """Import the areas' modules, which makes their parts known by name."""
    names = sorted(found.name for found in iter_modules(__path__) if not found.ispkg)
    return [import_module(f"{__name__}.{name}") for name in names]


def upgraded(model: ReliabilityRegressor) -> ReliabilityRegressor:
    """The model with the state that today's code expects."""
    if not hasattr(model, "fitted_"):
        return model
    state = dict(vars(model.fitted_))
    for area in areas():
        if hasattr(area, "upgrade"):
            state |= area.upgrade(state, model.settings)
    model = copy.copy(model)
    model.fitted_ = model.fitted_.restore(state).but()  # without fields that its class has lost
    return model
