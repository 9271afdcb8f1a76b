"""A model at each stage of its life, and the unseen rows that it is asked about."""

import copy
import tempfile
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipr_mlflow import ReliabilityRegressor, storage
from tests.truth.tables import FAMILIES, Table, draw

LEVEL, MIN_PRECISION, N_CALLS = 0.9, 0.8, 4
QUANTILES = [0.1, 0.5, 0.9]


class Case(NamedTuple):
    family: str
    inputs: str = "plain"
    method: str = "auto"
    bounded: bool = False
    seed: int = 0

    def __str__(self):
        return ", ".join([self.family, self.inputs, self.method] + ["bounds"] * self.bounded)

    def table(self, period, **options):
        return draw(self.family, self.inputs, period, self.seed, **options)


@lru_cache(1)
def fitted(case):
    table = case.table(0, to_learn_from=True)
    model = ReliabilityRegressor(
        outcome="auto" if case.method == "auto" else "xgb",
        reliability=case.method,
        confidence_level=LEVEL,
        tolerance=float(0.7 * table.y.std()),
        min_precision=MIN_PRECISION,
        bounds=FAMILIES[case.family].bounds if case.bounded else None,
        cv=3,
        random_state=case.seed,
    )
    return model.fit(table.X, table.y, **table.options)


def conformalized(case):
    table = case.table(1, to_learn_from=True)
    return copy.copy(fitted(case)).conformalize(table.X, table.y, **table.options)


def updated(case):
    model, table = copy.copy(fitted(case)), case.table(1)
    time = table.options.get(
        "time", table.blocks if "block" in table.X else np.arange(len(table.X))
    )
    for rows in np.array_split(np.arange(len(time)), N_CALLS):
        model.update(table.X.iloc[rows], table.y[rows], time=time[rows])
    return model


def saved(case):
    files = storage.to_files(fitted(case), allow_pickle=False)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (Path(folder) / name).write_bytes(content)
        return storage.read_model(Path(folder), storage.flavor_entry(files))


STAGES = {"fit": fitted, "conformalize": conformalized, "update": updated}


@dataclass
class Trial:
    """What an answer is checked on."""

    case: Case
    stage: str
    model: ReliabilityRegressor
    table: Table

    @cached_property
    def outputs(self):
        return self.model.predict_reliability(self.table.X, quantiles=QUANTILES, corrected=True)

    @cached_property
    def distribution(self):
        return self.model.predict_distribution(self.table.X)

    @property
    def truth(self):
        """(rows, draws) of true targets."""
        return self.table.worlds

    def column(self, name):
        """An output, shaped to be compared with `truth`."""
        return self.outputs[[name]].to_numpy()


def trial_of(case, stage):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "reliability='auto' found nothing|No row is accepted")
        return Trial(case, stage, STAGES[stage](case), case.table(2))
