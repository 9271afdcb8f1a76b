import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table

TEXT = ["a", "b", "c"]
CONTAINERS = {
    "array": lambda: np.array([TEXT]).T,
    "frame": lambda: pd.DataFrame({"text": TEXT}, index=[7, 7, 1]),
    "series": lambda: pd.Series(TEXT),
    "polars": lambda: pytest.importorskip("polars").DataFrame({"text": TEXT}),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_keep_their_container_when_split_and_joined(container):
    X = CONTAINERS[container]()
    rows = Labelled.checked(X, [1, 2, 3])
    joined = rows[np.array([2])] + rows[np.array([True, True, False])]
    assert type(joined.X) is type(X)
    assert as_table(joined.X).iloc[:, 0].tolist() == ["c", "a", "b"]
    assert joined.target.tolist() == [3, 1, 2]
