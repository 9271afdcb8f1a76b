"""A model is judged target by target. This names what each yields, and sums the targets up.

A model of one target is its own only `Target`, which has no name and renames nothing.
"""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.evaluation.finding import Finding
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.targets.labelled import LabelledTargets, read_targets

# Metrics in a target's own units take the geometric mean, whose ratio between two runs does not
# depend on those units. Counts add up, the worst alarm stands, and all others take the mean.
IN_UNITS = re.compile(r"rmse|mae|crps|interval_(width|score)")
COUNTS = re.compile(r"labels_|failed_")
WORST = ("alarm", "moved_columns")


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    model: ReliabilityRegressor  # of this target alone
    folder: str = ""  # the name as MLflow takes it in a metric's key or an artifact's path

    def rows(self, rows: Labelled) -> Labelled:
        return rows.for_target(self.name) if isinstance(rows, LabelledTargets) else rows

    def labels(self, y: Any, n_rows: int, names: Sequence[str]) -> Any:
        """Its column of `y`, gaps included."""
        return read_targets(y, n_rows, names)[self.name] if self.name and y is not None else y

    def key(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.name else name

    def says(self, lines: Iterable[str]) -> list[str]:
        return [f"{self.name}: {line}" if self.name else line for line in lines]

    def finds(self, finding: Finding) -> Finding:
        figures = {self.key(name): figure for name, figure in finding.figures.items()}
        return replace(finding, headline=self.says([finding.headline])[0], figures=figures)


def targets_of(model: ReliabilityRegressor, rows: Labelled | None = None) -> list[Target]:
    """All of a model's targets. One that is not fitted yet has those of the `rows`."""
    if hasattr(model, "fitted_") and rows is None:
        models = model.by_target() if model.target_names_ else {}
    else:
        models = model.by_target(rows.names) if isinstance(rows, LabelledTargets) else {}
    if not models:
        return [Target("", model)]
    folders = [re.sub(r"[^\w-]+", "_", name)[:100] or "_" for name in models]
    if len(set(folders)) < len(folders):
        folders = [f"{folder}_{number}" for number, folder in enumerate(folders, 1)]
    return [Target(*pair, folder) for pair, folder in zip(models.items(), folders, strict=True)]


def with_labels(model: ReliabilityRegressor, rows: Labelled) -> list[tuple[Target, Labelled]]:
    """Each target of a fitted model that some of the rows have, with those rows."""
    pairs = [(target, target.rows(rows)) for target in targets_of(model)]
    return [(target, own) for target, own in pairs if len(own) or not target.name]


def rejoined(model: ReliabilityRegressor, changed: Sequence[Target]) -> ReliabilityRegressor:
    """The model with some of its targets changed."""
    if not model.target_names_:
        return changed[0].model
    states = model.fitted_.states | {target.name: target.model.fitted_ for target in changed}
    model = copy.copy(model)
    model.fitted_ = replace(model.fitted_, states=states)
    return model


def summed_up(metrics: Mapping[Target, Mapping[str, float]]) -> dict[str, float]:
    """Each metric over all targets, and then for each as `<target>/<metric>`."""
    own = {
        each.key(name): value for each, found in metrics.items() for name, value in found.items()
    }
    table = pd.DataFrame(list(metrics.values()), dtype=float)
    return {name: _over_targets(name, table[name].dropna()) for name in table} | own


def _over_targets(name: str, values: pd.Series) -> float:
    if IN_UNITS.search(name) and len(values):
        return float(np.exp(np.log(values).mean())) if values.all() else 0.0
    if COUNTS.match(name):
        return float(values.sum())
    return float(values.max() if name in WORST else values.mean())
