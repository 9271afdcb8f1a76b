"""The tables that the benchmarks run on."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from ipr_mlflow.data import PAPER_SETS, load_dataset

# Read from the folder in IPR_DATA_DIR, as NAME.csv.gz: the target and the columns to drop.
FURTHER_SETS = {
    "concrete": ("compressive_strength", []),
    "energy": ("Y1", ["Y2"]),
    "wine_red": ("quality", []),
    "kin8nm": ("y", []),
    "ames": ("SalePrice", ["Order", "PID"]),
}
REAL_SETS = [*PAPER_SETS, *FURTHER_SETS]


def spikes(n_rows=6_000):
    """Errors that are tiny for most rows, and large and one-sided for a few."""
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(size=(n_rows, 5))).add_prefix("x")
    spiked = generator.uniform(size=n_rows) < 0.3 * X.x0**2
    noise = generator.normal(0, 0.1, n_rows) + spiked * generator.exponential(10, n_rows)
    return X, 3 * X.x1 + np.sin(4 * X.x2) + noise


def load(name):
    if name == "spikes":
        return spikes()
    if name in FURTHER_SETS:
        target, drop = FURTHER_SETS[name]
        file = Path(os.environ["IPR_DATA_DIR"]) / f"{name}.csv.gz"
        data = load_dataset(str(file), target, drop=drop)
    else:
        data = load_dataset(name)
    return data.X, data.y
