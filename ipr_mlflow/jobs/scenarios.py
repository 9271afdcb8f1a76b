"""Write scenarios for a file's rows, as a long table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ipr_mlflow.conformal.distribution import check_draws
from ipr_mlflow.data import ReadOptions, write_batches
from ipr_mlflow.jobs.predict import beside, check_not_replaced, read_for
from ipr_mlflow.regressor import ReliabilityRegressor

BATCH_ROWS = 100_000


def draw_file(
    model: ReliabilityRegressor,
    source: str,
    output: str | Path,
    options: ReadOptions,
    n_scenarios: int,
    *,
    prefix: str = "",
    seed: int = 0,
) -> list[str]:
    """Write every row once for each `scenario`, with a `draw` of each target."""
    check_not_replaced(source, output)
    names = model.target_names_

    def scenarios() -> Iterator[pd.DataFrame]:
        batches, n_values = [], 0
        for batch in read_for(model, source, options):
            batches.append(batch)
            n_values += len(batch[0]) * max(len(names), 1)
            check_draws(n_scenarios, n_values)
        rows, X = (pd.concat(parts) for parts in zip(*batches, strict=True))
        table = model.predict_distribution(X).sample(n_scenarios, random_state=seed)
        columns = {f"{name}_draw": table[name] for name in names} or {"draw": table}

        at_once = max(BATCH_ROWS // max(len(rows), 1), 1)
        for first in range(0, n_scenarios, at_once):
            numbers = np.arange(first, min(first + at_once, n_scenarios))
            draws = {name: own[numbers].to_numpy().ravel("F") for name, own in columns.items()}
            added = pd.DataFrame({"scenario": numbers.repeat(len(rows)), **draws})
            repeated = rows.iloc[np.tile(np.arange(len(rows)), len(numbers))]
            yield beside(repeated.reset_index(drop=True), added, prefix)

    n_rows = write_batches(output, scenarios())
    return [f"Wrote {n_scenarios:,} scenario(s) to {output}, in {n_rows:,} row(s)."]
