"""Reading and writing tables. It also offers the built-in sets of `datasets`."""

from ipr_mlflow.columns.values import Kind
from ipr_mlflow.data.datasets.built_in import BUILT_IN, PAPER_SETS
from ipr_mlflow.data.datasets.synthetic import (
    friedman,
    friedman_mean,
    friedman_std,
    noisy_middle,
    noisy_middle_std,
)
from ipr_mlflow.data.loading import Dataset, load_dataset, read_batches
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.suspicious import suspicious_columns
from ipr_mlflow.data.writing import write_batches

__all__ = [
    "BUILT_IN",
    "PAPER_SETS",
    "Dataset",
    "Kind",
    "ReadOptions",
    "friedman",
    "friedman_mean",
    "friedman_std",
    "load_dataset",
    "noisy_middle",
    "noisy_middle_std",
    "read_batches",
    "suspicious_columns",
    "write_batches",
]
