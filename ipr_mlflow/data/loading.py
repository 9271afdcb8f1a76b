"""From a file or a built-in name to typed columns: all at once, or in batches."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from ipr_mlflow.columns.schema import Column, Kinds
from ipr_mlflow.columns.typed_table import TypedTable
from ipr_mlflow.columns.values import Kind
from ipr_mlflow.data.cells import as_text
from ipr_mlflow.data.columns import ColumnReader
from ipr_mlflow.data.datasets.built_in import BUILT_IN, load_built_in
from ipr_mlflow.data.files import existing_file, open_file
from ipr_mlflow.data.names import find_column, listing, matches
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.suspicious import serial_dates
from ipr_mlflow.data.table import BLOCK_ROWS, Table, slices
from ipr_mlflow.errors import InputError

_DEFAULTS = ReadOptions()
_MOST_PROBLEMS = 20


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features, target and the columns set aside, all with the same index.

    Examples
    --------
    >>> from ipr_mlflow.data import load_dataset
    >>> data = load_dataset("diabetes", drop=["sex"])
    >>> list(data.dropped), data.column("BMI").name
    (['sex'], 'bmi')
    """

    name: str
    source: str
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame | None
    dropped: pd.DataFrame
    n_unlabelled: int
    left_as_text: Mapping[str, str]  # columns of `dropped` that could not be typed, and why

    @property
    def all_columns(self) -> pd.DataFrame:
        """`X` and `dropped` together, for models that need different columns."""
        return self.X.join(self.dropped)

    def column(self, name: str, *, typed: bool = False) -> pd.Series:
        """A column of `X` or `dropped`, despite stray spaces or another letter case."""
        found = find_column(name, [*self.X, *self.dropped], self.name)
        if typed and found in self.left_as_text:
            raise InputError(self.left_as_text[found])
        return self.X[found] if found in self.X else self.dropped[found]


def load_dataset(
    source: str,
    target: str | Sequence[str] | None = None,
    *,
    drop: Sequence[str] = (),
    options: ReadOptions = _DEFAULTS,
    kinds: Mapping[str, Kind] | None = None,
    labelled: bool = True,
    numbered: bool = False,
) -> Dataset:
    """Read a file or a built-in set into memory.

    With several targets `y` is a table, in which a row may lack some.
    `kinds` names a trained model's columns: `X` is then exactly those, and the rest are set
    aside in `dropped`. Rows with no target are left out and counted, unless `labelled=False`.
    The index counts from 0, or if `numbered` holds the rows' numbers in the file.

    Examples
    --------
    >>> from ipr_mlflow.data import load_dataset
    >>> load_dataset("diabetes", drop=["sex"]).X.shape
    (442, 9)
    """
    if source in BUILT_IN:
        frame, own_target, own_drop = load_built_in(source)
        name, table, cells = source, _table_of(source, frame), frame
        target, drop = target or own_target, (*own_drop, *drop)
    else:
        path = existing_file(source)
        with open_file(path, options, whole=True) as table:
            cells = pd.concat(table.blocks)
        source, name = str(path), Path(path.name.removesuffix(".gz")).stem

    targets = _find_targets(target or (), cells, table)
    if labelled and not targets:
        raise InputError(f"Name the column to predict with --target: {listing(list(cells))}.")
    if kinds is None:
        unwanted = [*targets, *_find_all(drop, cells, table)]
        features = {name: _find(name, cells, table) for name in cells if name not in unwanted}
        labels = _find_all(options.categories, cells, table)
    else:
        features = {name: _find(name, cells, table) for name in kinds}
        labels = [features[name] for name, kind in kinds.items() if kind == "category"]
        labels += [found for name in options.categories for found in matches(name, cells)]
    used = [*features.values(), *targets]
    reader = ColumnReader(cells, options, table.usual_decimal, labels, used)

    y = pd.DataFrame({name: reader.read_target(cells[name]) for name in targets}, cells.index)
    reader.warn(cells[targets])
    n_rows = len(cells)
    if labelled:
        has_any = y.notna().any(axis="columns")
        cells, y = cells[has_any], y[has_any]
        if y.empty:
            named = " or ".join(map(repr, targets))
            raise InputError(f"{table.name} has no row with a value for {named}. Add such rows.")

    if kinds is None:
        X = _inferred(cells[list(features)], reader, table)
        features = {name: name for name in X}
        X = _with_readings(X, features, reader)
    else:
        X = _typed(cells, features, kinds, _trained(kinds), reader)
    dropped, left_as_text = _set_aside(cells, [*features.values(), *targets], reader)
    index = cells.index if numbered else pd.RangeIndex(len(cells))
    return Dataset(
        name=name,
        source=source,
        X=X.set_axis(index),
        y=y.set_axis(index).squeeze("columns") if targets else None,
        dropped=dropped.set_axis(index),
        n_unlabelled=n_rows - len(cells),
        left_as_text=left_as_text,
    )


def read_batches(
    source: str,
    kinds: Mapping[str, Kind],
    options: ReadOptions = _DEFAULTS,
    batch_rows: int = BLOCK_ROWS,
    *,
    numbered: bool = False,
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Stream pairs of the rows as the file has them, and a model's columns typed as `kinds`.

    A pair has at most `batch_rows` rows, and an index that counts from 0 across batches, or if
    `numbered` holds the rows' numbers in the file. A file with no rows gives one empty pair.

    Examples
    --------
    >>> from ipr_mlflow.data import read_batches
    >>> [X.shape for rows, X in read_batches("diabetes", {"bmi": "number"}, batch_rows=400)]
    [(400, 1), (42, 1)]
    """
    with _open(source, options) as table:
        first = next(table.blocks)
        features = {name: _find(name, first, table) for name in kinds}
        # Blocks do not depend on batch_rows, so neither does what is settled from the first.
        used = [features[name] for name, kind in kinds.items() if kind != "category"]
        reader = ColumnReader(first, options, table.usual_decimal, used=used)
        # A unit that no model vouches for could change from one batch to the next.
        trained = {name: Column(name, kind, "") for name, kind in kinds.items() if kind == "number"}
        trained |= _trained(kinds)
        start = 0
        for block in chain([first], filter(len, table.blocks)):
            index = block.index if numbered else pd.RangeIndex(start, start + len(block))
            rows = block.set_axis(index)
            X = _typed(block, features, kinds, trained, reader).set_axis(index)
            yield from zip(slices(rows, batch_rows), slices(X, batch_rows), strict=True)
            start += len(block)


def _open(source: str, options: ReadOptions) -> AbstractContextManager[Table]:
    if source in BUILT_IN:
        return nullcontext(_table_of(source, load_built_in(source).frame))
    return open_file(existing_file(source), options, whole=False)


def _table_of(name: str, frame: pd.DataFrame) -> Table:
    return Table(name, slices(frame), usual_decimal=".")


def _find(name: str, cells: pd.DataFrame, table: Table) -> str:
    return find_column(name, cells, table.name, table.advice)


def _find_targets(target: str | Sequence[str], cells: pd.DataFrame, table: Table) -> list[str]:
    """A name that no column has may be a list with commas."""
    names = []
    for name in [target] if isinstance(target, str) else target:
        parts = name.split(",")
        names += parts if not matches(name, cells) and matches(parts[0], cells) else [name]
    return list(dict.fromkeys(_find(name, cells, table) for name in names))


def _find_all(names: Sequence[str], cells: pd.DataFrame, table: Table) -> list[str]:
    """Like `_find`, but a name that several columns share means all of them."""
    found = [matches(name, cells) or [_find(name, cells, table)] for name in names]
    return list(chain.from_iterable(found))


def _trained(kinds: Mapping[str, Kind]) -> Mapping[str, Column]:
    return kinds.columns if isinstance(kinds, Kinds) else {}


def _typed(
    cells: pd.DataFrame,
    features: Mapping[str, str],
    kinds: Mapping[str, Kind],
    trained: Mapping[str, Column],
    reader: ColumnReader,
) -> pd.DataFrame:
    X = _read_all(kinds, lambda n: reader.read(cells[features[n]], kinds[n], trained.get(n)))
    reader.warn(cells[list(features.values())])
    return _with_readings(pd.DataFrame(X, index=cells.index), features, reader)


def _with_readings(
    X: pd.DataFrame, features: Mapping[str, str], reader: ColumnReader
) -> pd.DataFrame:
    """`features` has the file's own name for each column."""
    return TypedTable(X, readings={name: reader.readings[own] for name, own in features.items()})


def _read_all(names: Collection[str], read: Callable[[str], pd.Series]) -> dict[str, pd.Series]:
    """Every column, or one error about all that cannot be read."""
    columns, problems = {}, []
    for name in names:
        try:
            columns[name] = read(name)
        except InputError as error:
            problems.append(str(error))
    if len(problems) > 1:
        problems = [f"{len(problems)} columns cannot be read.", *problems[:_MOST_PROBLEMS]]
    if problems:
        raise InputError("\n".join(problems))
    return columns


def _inferred(cells: pd.DataFrame, reader: ColumnReader, table: Table) -> pd.DataFrame:
    X = pd.DataFrame(_read_all(cells.columns, lambda name: reader.infer(cells[name])))
    reader.warn(cells)
    for warning in serial_dates(X):
        warnings.warn(warning, stacklevel=1)
    # An empty column teaches nothing, and its type would be a guess.
    X = X.dropna(axis=1, how="all")
    if X.empty:
        raise InputError(
            f"{table.name} has no column with values to predict from. Add one, or drop fewer."
        )
    return X


def _set_aside(
    cells: pd.DataFrame, taken: Collection[str | None], reader: ColumnReader
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The other columns, typed where possible. No model needs them, so they are never refused."""
    columns, problems = {}, {}
    for name, column in cells.items():
        if name not in taken and name not in columns:
            try:
                columns[name] = reader.infer(column, for_any_model=True)
            except InputError as error:
                columns[name], problems[name] = as_text(column), str(error)
    return pd.DataFrame(columns, index=cells.index), problems
