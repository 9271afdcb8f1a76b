"""Score a file of any length, batch by batch."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from ipr_mlflow.data import ReadOptions, read_batches, write_batches
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor


def score_file(
    model: ReliabilityRegressor,
    source: str,
    output: str | Path,
    options: ReadOptions,
    *,
    prefix: str = "",
    confidence_level: float | None = None,
    tolerance: float | None = None,
) -> int:
    """Write the rows as they are, with the output columns added, and count them."""

    def scored() -> Iterator[pd.DataFrame]:
        with tqdm(desc="Predicting", unit=" rows", delay=2) as bar:
            for rows, X in read_batches(source, model.schema_.kinds, options):
                outputs = model.predict_reliability(X, confidence_level, tolerance)
                outputs = outputs.add_prefix(prefix)
                if clashes := [name for name in outputs if name in rows]:
                    raise InputError(
                        f"The data already have the output column(s) {clashes}. "
                        f"Give the new ones other names with --prefix, such as ipr_{prefix}."
                    )
                yield pd.concat([rows, outputs], axis=1)
                bar.update(len(rows))

    return write_batches(output, scored())
