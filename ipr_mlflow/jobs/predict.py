"""Score a file of any length, batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ipr_mlflow.columns.schema import Kinds
from ipr_mlflow.columns.values import Kind
from ipr_mlflow.data import ReadOptions, read_batches, write_batches
from ipr_mlflow.data.names import matches
from ipr_mlflow.data.writing import without_formulas
from ipr_mlflow.decisions.outputs import are_percentages, percentage
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor

PER_ROW = ("tolerance", "above")


def score_file(
    model: ReliabilityRegressor,
    source: str,
    output: str | Path,
    options: ReadOptions,
    *,
    prefix: str = "",
    **request: Any,
) -> list[str]:
    """Write the rows as they are, with the output columns added, and say what was written.

    `request` has keywords of `predict_reliability`. Those in `PER_ROW` may name a column.
    """
    named = {key: request[key] for key in PER_ROW if _names_a_column(key, request.get(key))}
    unfamiliar = _Unfamiliar(model)

    def scored() -> Iterator[pd.DataFrame]:
        for rows, X in read_for(model, source, options, dict.fromkeys(named.values(), "number")):
            per_row = {key: X[name] for key, name in named.items()}
            if name := named.get("tolerance"):
                per_row["tolerance"] = _with_percent_signs(X[name], rows[matches(name, rows)[0]])
            outputs = model.predict_reliability(X, **request | per_row)
            unfamiliar.add(X[outputs.filter(regex="unfamiliar$").any(axis="columns")])
            yield beside(rows, without_formulas(outputs, output), prefix)

    wrote = f"Wrote {write_batches(output, scored()):,} row(s) to {output}."
    return [wrote, *unfamiliar.summary("and marked unfamiliar")]


def total_file(
    model: ReliabilityRegressor,
    source: str,
    output: str | Path,
    options: ReadOptions,
    by: str,
    *,
    prefix: str = "",
    confidence_level: float | None = None,
) -> list[str]:
    """Write a total for each value of `by`, a column or a comma list, and say what was written."""
    check_not_replaced(source, output)
    unfamiliar = _Unfamiliar(model)
    is_list = "," in by and not _has_column(source, options, by)
    names = [name.strip() for name in by.split(",")] if is_list else [by]

    def batches() -> Iterator[tuple[pd.DataFrame, Any]]:
        for _, X in read_for(model, source, options, dict.fromkeys(names, "category")):
            unfamiliar.add(X[model.fitted_.unfamiliar_reasons(model.fitted_.select(X)) != ""])
            yield X, X[names] if is_list else by

    def totals() -> Iterator[pd.DataFrame]:
        table = model.total_of_batches(batches(), confidence_level)
        values = table.index.to_frame(index=False).convert_dtypes()
        yield beside(values, table.reset_index(drop=True), prefix)

    # Given a generator, the writer refuses a bad destination before any work is done.
    wrote = f"Wrote {write_batches(output, totals()):,} total(s) to {output}."
    return [wrote, *unfamiliar.summary("so totals with these unfamiliar rows are less sure")]


def check_not_replaced(source: str, output: str | Path) -> None:
    if Path(source).expanduser().resolve() == Path(output).expanduser().resolve():
        raise InputError(f"The output would replace the rows of {source}. Name another output.")


@dataclass
class _Unfamiliar:
    """Counts such rows, since a misspelled label or another unit is easy to miss in a file."""

    model: ReliabilityRegressor
    count: int = 0
    first: str = ""

    def add(self, X: pd.DataFrame) -> None:
        if len(X) and not self.count:
            (reason,) = self.model.fitted_.unfamiliar_reasons(self.model.fitted_.select(X.head(1)))
            self.first = f"row {X.index[0]}: {reason}"
        self.count += len(X)

    def summary(self, consequence: str) -> list[str]:
        said = f"{self.count:,} row(s) are unlike the training data, {consequence}."
        return [f"{said} The first is {self.first}."] if self.count else []


def kinds_to_read(model: ReliabilityRegressor, source: str, options: ReadOptions) -> Kinds:
    """The model's columns, less those that it fills in and the file leaves out."""
    filled = model.fitted_.filled_columns
    absent = [name for name in filled if not _has_column(source, options, str(name))]
    return Kinds([column for column in model.schema_.columns if column.name not in absent])


def _has_column(source: str, options: ReadOptions, name: str) -> bool:
    batches = read_batches(source, {}, options, batch_rows=1)
    return any(matches(name, first_row) for first_row, _ in islice(batches, 1))


def read_for(
    model: ReliabilityRegressor,
    source: str,
    options: ReadOptions,
    more: dict[str, Kind] | None = None,
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Batches of the rows as they are, and of the model's columns with any `more`."""
    kinds = kinds_to_read(model, source, options)
    kinds = kinds | {name: kind for name, kind in (more or {}).items() if name not in kinds}
    with tqdm(desc="Predicting", unit=" rows", delay=2) as bar:
        for rows, X in read_batches(source, kinds, options, numbered=True):
            yield rows, X
            bar.update(len(rows))


def beside(rows: pd.DataFrame, outputs: pd.DataFrame, prefix: str) -> pd.DataFrame:
    outputs = outputs.add_prefix(prefix)
    if clashes := [name for name in outputs if name in rows]:
        raise InputError(
            f"The data already have the output column(s) {clashes}. "
            f"Give the new ones other names with --prefix, such as ipr_{prefix}."
        )
    return pd.concat([rows, outputs], axis=1)


def _with_percent_signs(numbers: pd.Series, cells: pd.Series) -> pd.Series:
    """The reader makes 0.1 of 10%, but as a tolerance that is a share of the prediction."""
    written = (100 * numbers).map("{:.12g}%".format)
    return numbers.astype(object).mask(are_percentages(cells) & numbers.notna(), written)


def _names_a_column(key: str, value: Any) -> bool:
    return isinstance(value, str) and not (key == "tolerance" and percentage(value) is not None)
