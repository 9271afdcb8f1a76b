"""How much one request may ask for, so that it cannot hold up a server."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..decisions.outputs import OUTPUTS
from ..errors import InputError
from ..regressor import ReliabilityRegressor

MOST_CELLS = 5_000_000  # of one answer, which is about 150 MB of JSON
MOST_ROWS_WITH_REASONS = 10_000  # a batch of Spark's; each row takes 160 or more predictions


@dataclass(frozen=True)
class Limits:
    """The pyfunc's `model_config`.

    A limit that is given holds for every caller. None means the usual one in a server, and no
    limit in a program or on Spark, where a large table holds up nobody else.
    """

    max_cells: int | None = None
    max_rows_with_reasons: int | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any] | None) -> Self:
        known = list(vars(cls()))
        for name, limit in (config or {}).items():
            is_count = limit is None or (isinstance(limit, int | float) and limit >= 0)
            if name not in known or not is_count:
                raise InputError(f"model_config takes numbers for {known}, got {name}={limit!r}.")
        return cls(**(config or {}))

    def check(self, model: ReliabilityRegressor, n_rows: int, params: Mapping[str, Any]) -> None:
        if params.get("reasons"):
            most = _exceeded(n_rows, self.max_rows_with_reasons, MOST_ROWS_WITH_REASONS)
            if most is not None:
                raise InputError(
                    f"A request with reasons may have {most:,} rows, got {n_rows:,}. "
                    "Send it in parts, or ask for the reasons of the least reliable rows only."
                )
        n_targets = len(model.target_names_) or 1
        n_quantiles = np.size(params.get("quantiles", []))
        if (
            _exceeded(n_rows * n_targets * (len(OUTPUTS) + n_quantiles), self.max_cells, MOST_CELLS)
            is None
        ):
            return  # this spares an ordinary request the exact count
        n_columns = len(model.output_columns(**{**params, "quantiles": None}))
        n_columns += n_targets * n_quantiles
        if (most := _exceeded(n_rows * n_columns, self.max_cells, MOST_CELLS)) is not None:
            raise InputError(
                f"An answer may have {most:,} cells, but {n_rows:,} rows of {n_columns:,} "
                "columns are more. Send fewer rows at once, or ask for fewer quantiles."
            )


def _exceeded(size: int, given: int | None, usual: int) -> int | None:
    """The limit, if it holds for this caller and the size is past it."""
    if given is not None:
        return given if size > given else None
    return usual if size > usual and _is_called_by_a_server() else None


def _is_called_by_a_server() -> bool:
    """A pyfunc is not told who calls it, so only the call stack tells a server from a program."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        # `mlflow models predict` runs in the same module as MLflow's server.
        is_mlflows = module == "mlflow.pyfunc.scoring_server" and function == "invocations"
        if is_mlflows or module.startswith(("mlserver.", "mlserver_mlflow.")):
            return True
    return False
