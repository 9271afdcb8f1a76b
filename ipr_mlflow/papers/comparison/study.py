"""Run the paper's protocol over data sets, outcomes and repeats: in parallel, and resumably."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import joblib
import pandas as pd
from tqdm import tqdm

from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.core.digest import digest
from ipr_mlflow.data import Dataset
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import LEARNERS, NETWORKS, OUTCOMES, make_learner
from ipr_mlflow.papers.comparison.protocol import SHARES, Cell, Protocol
from ipr_mlflow.papers.comparison.store import CellStore, Records
from ipr_mlflow.reliability import HEURISTICS, METHOD_NAMES
from ipr_mlflow.version import __version__

DEFAULT_METHODS = ("auto", *LEARNERS, *HEURISTICS)


class Place(NamedTuple):
    """Which cell of a study."""

    dataset: int
    outcome: str
    repeat: int


@dataclass(frozen=True)
class Comparison:
    """The plan of a study: every method, for every outcome model, on every data set."""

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
        store, keys = CellStore(folder), [self._cells_key(data) for data in self.datasets]
        names = {at: f"{keys[at.dataset]}/{at.outcome}-{at.repeat}" for at in self._places()}
        done = {place: store.load(name) for place, name in names.items()}
        tasks = [
            joblib.delayed(_run_cell)(place, self._cell(place), missing)
            for place, records in done.items()
            if (missing := [name for name in self._methods(place.outcome) if name not in records])
        ]
        with _workers(scheduler):
            finished = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(tasks)
            for place, records in tqdm(
                finished, "Comparing", total=len(done), initial=len(done) - len(tasks), unit="cell"
            ):
                done[place] |= records
                store.save(names[place], done[place])
        return pd.DataFrame(
            place._asdict()
            | {"dataset": self.datasets[place.dataset].name, "error": ""}
            | done[place][method]
            for place in sorted(done)
            for method in self._methods(place.outcome)
        )

    def _places(self) -> Iterator[Place]:
        """Repeat by repeat, so that a study cut short has touched every setting."""
        repeats = list(self.repeats) * (len(self.datasets) // len(self.repeats))
        for repeat, dataset in product(range(max(repeats)), range(len(repeats))):
            if repeat < repeats[dataset]:
                yield from (Place(dataset, outcome, repeat) for outcome in self.outcomes)

    def _cell(self, place: Place) -> Cell:
        data = self.datasets[place.dataset]
        return Cell(data.X, data.y, self._groups(data), place.outcome, place.repeat, self.protocol)

    def _methods(self, outcome: str) -> list[str]:
        return [name for name in self.methods if name != "variance" or outcome in NETWORKS]

    def _groups(self, data: Dataset) -> pd.Series | None:
        return None if self.group is None else data.column(self.group)

    def _cells_key(self, data: Dataset) -> str:
        # Another release may split the rows in another way, which would spoil the paired tests.
        settings = json.dumps([__version__, asdict(self.protocol)])
        return digest(settings, data.X, data.y, self._groups(data))


def _run_cell(place: Place, cell: Cell, methods: list[str]) -> tuple[Place, Records]:
    return place, {record["method"]: record for record in cell.run(methods)}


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
