"""From a file or a built-in name to typed columns: all at once, or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from ipr_mlflow.data.built_in import BUILT_IN, load_built_in
from ipr_mlflow.data.cells import as_text
from ipr_mlflow.data.columns import ColumnReader, Kind
from ipr_mlflow.data.files import Table, open_file, slices
from ipr_mlflow.data.names import find_column, listing, matches
from ipr_mlflow.data.options import ReadOptions

BATCH_ROWS = 20_000
_DEFAULTS = ReadOptions()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features, target and the columns set aside, all with the same RangeIndex."""

    name: str
    source: str
    X: pd.DataFrame
    y: pd.Series | None
    dropped: pd.DataFrame
    n_unlabelled: int

    def column(self, name: str) -> pd.Series:
        """A column of `X` or `dropped`, despite stray spaces or another letter case."""
        found = find_column(name, [*self.X, *self.dropped], self.name)
        return self.X[found] if found in self.X else self.dropped[found]


def load_dataset(
    source: str,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    options: ReadOptions = _DEFAULTS,
    kinds: Mapping[str, Kind] | None = None,
    labelled: bool = True,
) -> Dataset:
    """Read a file or a built-in set into memory.

    `kinds` names a trained model's columns: `X` is then exactly those, and the rest are set
    aside in `dropped`. Rows with no target are left out and counted, unless `labelled=False`.
    """
    source = str(source)
    if source in BUILT_IN:
        frame, own_target, own_drop = load_built_in(source)
        table, name = _from_frame(frame, BATCH_ROWS), source
        cells = pd.concat(table.batches)
        target, drop = target or own_target, (*own_drop, *drop)
    else:
        path = _existing(source)
        with open_file(path, options, BATCH_ROWS, whole=True) as table:
            cells = pd.concat(table.batches)
        source, name = str(path), Path(path.name.removesuffix(".gz")).stem
    where = Path(source).name

    if target is not None:
        target = find_column(target, cells, where, table.advice)
    elif labelled:
        raise ValueError(f"Name the column to predict with --target: {listing(list(cells))}.")
    if kinds is None:
        drop = [found for one in drop for found in _find_all(one, cells, where, table)]
        features = {
            find_column(column, cells, where): column
            for column in cells
            if column != target and column not in drop
        }
    else:
        features = {column: find_column(column, cells, where, table.advice) for column in kinds}
    labels = [
        found
        for one in options.categories
        for found in (matches(one, cells) if kinds else _find_all(one, cells, where, table))
    ]
    used = [*features.values(), *([] if target is None else [target])]
    reader = _reader(cells[used], {*labels, *_categories(kinds, features)}, options, table)

    y, n_unlabelled = None, 0
    if target is not None:
        y = reader.read(cells[target], "number")
        if labelled:
            n_unlabelled = int(y.isna().sum())
            cells, y = cells[y.notna()], y.dropna()
            if y.empty:
                raise ValueError(f"{where} has no row with a value for {target!r}. Add such rows.")

    def infer(column: pd.Series) -> pd.Series:
        return reader.read(column, "category") if column.name in labels else reader.infer(column)

    def infer_or_text(column: pd.Series) -> pd.Series:
        try:
            return infer(column)
        except ValueError:
            return as_text(column)

    if kinds is None:
        typed = {column: infer(cells[column]) for column in features}
        # An empty column teaches nothing, and its type would be a guess.
        typed = {column: values for column, values in typed.items() if values.notna().any()}
        if not typed:
            raise ValueError(f"{where} has no column with values to predict from. {table.advice}")
        taken = list(typed)
    else:
        typed = {column: reader.read(cells[features[column]], kinds[column]) for column in kinds}
        taken = list(features.values())
    aside = cells.loc[:, ~cells.columns.isin([*taken, target]) & ~cells.columns.duplicated()]
    dropped = {column: infer_or_text(values) for column, values in aside.items()}
    return Dataset(
        name=name,
        source=source,
        X=pd.DataFrame(typed, index=cells.index).reset_index(drop=True),
        y=None if y is None else y.reset_index(drop=True),
        dropped=pd.DataFrame(dropped, index=cells.index).reset_index(drop=True),
        n_unlabelled=n_unlabelled,
    )


def read_batches(
    source: str,
    kinds: Mapping[str, Kind],
    options: ReadOptions = _DEFAULTS,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Stream pairs of the rows as the file has them, and a model's columns typed as `kinds`.

    The index counts rows from 0 across batches. A file with no rows gives one empty pair.
    """
    with _open(str(source), options) as table:
        first = next(table.batches)
        where = Path(source).name
        features = {column: find_column(column, first, where, table.advice) for column in kinds}
        reader = _reader(
            first[list(features.values())], _categories(kinds, features), options, table
        )
        start = 0
        # Files are read in blocks of a fixed size, so that the sample above is always the same.
        for block in chain([first], table.batches):
            typed = {name: reader.read(block[features[name]], kinds[name]) for name in kinds}
            index = pd.RangeIndex(start, start + len(block))
            start = index.stop
            X = pd.DataFrame(typed, index=block.index).set_axis(index)
            yield from zip(
                slices(block.set_axis(index), batch_rows), slices(X, batch_rows), strict=True
            )


@contextmanager
def _open(source: str, options: ReadOptions) -> Iterator[Table]:
    if source in BUILT_IN:
        yield _from_frame(load_built_in(source).frame, BATCH_ROWS)
    else:
        with open_file(_existing(source), options, BATCH_ROWS, whole=False) as table:
            yield table


def _from_frame(frame: pd.DataFrame, batch_rows: int) -> Table:
    return Table(slices(frame.set_axis(frame.index + 2), batch_rows), usual_decimal=".")


def _existing(source: str) -> Path:
    path = Path(source).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file {path}. Give a file's path, or a built-in name: "
            f"{', '.join(BUILT_IN)}."
        )
    return path


def _find_all(name: str, cells: pd.DataFrame, where: str, table: Table) -> list[str]:
    return matches(name, cells) or [find_column(name, cells, where, table.advice)]


def _categories(kinds: Mapping[str, Kind] | None, features: Mapping[str, str]) -> set[str]:
    return {features[name] for name, kind in (kinds or {}).items() if kind == "category"}


def _reader(
    cells: pd.DataFrame, labels: set[str], options: ReadOptions, table: Table
) -> ColumnReader:
    return ColumnReader(
        cells.drop(columns=list(labels), errors="ignore"), options, table.usual_decimal
    )
