"""Run the paper's protocol over data sets, outcomes and repeats: in parallel, and resumably."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import pandas as pd
from tqdm import tqdm

from ipr_mlflow import __version__
from ipr_mlflow.core.calibration import rows_needed
from ipr_mlflow.core.digest import digest
from ipr_mlflow.data import Dataset
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import LEARNERS, NETWORKS, OUTCOMES, make_learner
from ipr_mlflow.papers.comparison.protocol import SHARES, Cell, Protocol
from ipr_mlflow.reliability import HEURISTICS, METHOD_NAMES

DEFAULT_METHODS = ("auto", *LEARNERS, *HEURISTICS)
Record = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    datasets: Sequence[Dataset]
    outcomes: Sequence[str] = ("lr", "rf", "xgb")
    methods: Sequence[str] = DEFAULT_METHODS
    repeats: Sequence[int] = (3,)  # one number, or one for each data set
    protocol: Protocol = Protocol()  # noqa: RUF009
    group: str | None = None

    def __post_init__(self) -> None:
        for kind, names, known in [
            ("outcomes", self.outcomes, list(OUTCOMES)),
            ("methods", self.methods, METHOD_NAMES),
        ]:
            if not names or not set(names) <= set(known) or len(set(names)) < len(names):
                raise InputError(f"{kind} must be among {known}, each once, got {list(names)}.")
        for outcome in self.outcomes:
            make_learner(outcome, "outcome", None, 0)  # a missing extra is reported at once
        if len(self.repeats) not in (1, len(self.datasets)) or min(self.repeats) < 1:
            raise InputError(
                f"repeats must be one positive number, or one per data set, got {self.repeats}."
            )
        if len({data.name for data in self.datasets}) < len(self.datasets):
            raise InputError("Two data sets have the same name. Rename one of the files.")
        needed = int(rows_needed(self.protocol.confidence_level) / SHARES[1]) + 4
        for data in self.datasets:
            if len(data.X) < needed:
                raise InputError(
                    f"Comparing at a level of {self.protocol.confidence_level} needs at least "
                    f"{needed} rows, but {data.name} has {len(data.X)}. Lower the level."
                )

    @property
    def key(self) -> str:
        """The same for every attempt at the same study."""
        plan = [list(self.outcomes), list(self.methods), list(self.repeats)]
        return digest(json.dumps([plan, [self._cells_key(data) for data in self.datasets]]))

    def run(
        self, folder: Path | None = None, *, n_jobs: int = -1, scheduler: str | None = None
    ) -> pd.DataFrame:
        """One row per data set, outcome, repeat and method. A failed one has an `error`.

        Finished cells are kept in `folder`, and a later call takes them from there.
        """
        repeats = list(self.repeats) * (len(self.datasets) // len(self.repeats))
        keys = [self._cells_key(data) for data in self.datasets]
        done: dict[tuple[int, str, int], dict[str, Record]] = {}
        files, tasks = {}, []
        # Repeat by repeat, so that a study cut short has touched every setting.
        for repeat, index, outcome in product(range(max(repeats)), range(len(keys)), self.outcomes):
            if repeat >= repeats[index]:
                continue
            place, data = (index, outcome, repeat), self.datasets[index]
            files[place] = folder and folder / keys[index] / f"{outcome}-{repeat}.json"
            done[place] = _load(files[place])
            if missing := [name for name in self._methods(outcome) if name not in done[place]]:
                cell = Cell(data.X, data.y, self._groups(data), outcome, repeat, self.protocol)
                tasks.append(joblib.delayed(_run_cell)(place, cell, missing))

        with _workers(scheduler):
            finished = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(tasks)
            for place, records in tqdm(
                finished, "Comparing", total=len(done), initial=len(done) - len(tasks), unit="cell"
            ):
                done[place] |= {record["method"]: record for record in records}
                _save(files[place], done[place])
        return pd.DataFrame(
            {"dataset": self.datasets[index].name, "outcome": outcome, "repeat": repeat}
            | {"error": ""}
            | done[index, outcome, repeat][method]
            for index, outcome, repeat in sorted(done)
            for method in self._methods(outcome)
        )

    def _methods(self, outcome: str) -> list[str]:
        return [name for name in self.methods if name != "variance" or outcome in NETWORKS]

    def _groups(self, data: Dataset) -> pd.Series | None:
        return None if self.group is None else data.column(self.group)

    def _cells_key(self, data: Dataset) -> str:
        settings = json.dumps([__version__, asdict(self.protocol)])
        return digest(settings, data.X, data.y, self._groups(data))


def _run_cell(place: Any, cell: Cell, methods: list[str]) -> tuple[Any, list[Record]]:
    return place, cell.run(methods)


def _load(file: Path | None) -> dict[str, Record]:
    """A cell's stored records. Failed ones are left out, to be tried again."""
    stored = json.loads(file.read_text()) if file and file.exists() else {}
    return {method: record for method, record in stored.items() if "error" not in record}


def _save(file: Path | None, records: dict[str, Record]) -> None:
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{uuid4().hex}")
        draft.write_text(json.dumps(records))
        draft.replace(file)


@contextmanager
def _workers(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            'A Dask scheduler needs the extra `dask`: in a clone, pip install ".[dask]".'
        ) from error
    with Client(scheduler), joblib.parallel_config(backend="dask"):
        yield
