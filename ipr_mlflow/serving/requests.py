"""A request as its sender wrote it, before MLflow checks it against the signature.

That check drops a misspelled param in silence, refuses "10%" where a number may stand, and wants
every column by name. MLflow has no hook that runs before it, so `PyFuncModel.predict` is wrapped.
Models of other flavors pass through unchanged.
"""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import cache, wraps
from typing import Any

import numpy as np
from mlflow.pyfunc import PyFuncModel

from ..decisions.outputs import REQUEST_OPTIONS, RequestOption, percentage
from ..errors import InputError

_OWN_PARAMS = [
    RequestOption("tolerance_percent", "double", 'What a tolerance such as "10%" stands for.'),
    RequestOption(
        "total_by", "string", "Answers with a total for each value of these columns.", many=True
    ),
    RequestOption("model_id", "boolean", "Adds model_id, which a version's source names.", False),
]
PARAMS = REQUEST_OPTIONS | {option.name: option for option in _OWN_PARAMS}
PROTOCOL_PARAMS = ("binary_data_output",)  # clients of MLServer's V2 protocol add it


@cache
def look_at_requests_first(kind: type[Any]) -> None:
    """Pass each request for a model of this class through its method `as_signed`."""
    mlflows_own = PyFuncModel.predict

    @wraps(mlflows_own)
    def predict(self: PyFuncModel, data: Any, params: Any = None) -> Any:
        served: Any = getattr(self, "_model_impl", None)
        if served.__class__ is kind:
            if isinstance(params, dict) and named_columns(params):
                # MLflow's check would drop those that are no inputs. The model has its own checks.
                return served.predict(data, params)
            data, params = served.as_signed(data, params)
        return mlflows_own(self, data, params)

    PyFuncModel.predict = predict


def named_columns(params: Mapping[str, Any]) -> dict[str, list[str]]:
    """The params that name columns of the request, with those names."""
    named = {
        param: [name]
        for param in ("above", "tolerance")
        if isinstance(name := params.get(param), str) and percentage(name) is None
    }
    if np.size(by := params.get("total_by", [])) and by is not None:
        named["total_by"] = [str(name) for name in np.ravel(by)]
    return named


def signed_params(params: Mapping[str, Any], ignored: Collection[str]) -> dict[str, Any]:
    """The params as the signature has them. Those that are `ignored` are no mistake."""
    for name in params:
        if name not in (*PARAMS, *ignored, *PROTOCOL_PARAMS):
            close = get_close_matches(str(name), PARAMS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(PARAMS)}."
            raise InputError(f"The model has no param {name!r}. {hint}")
    signed = {name: value for name, value in params.items() if name in PARAMS}
    if (share := percentage(signed.get("tolerance"))) is not None:
        signed |= {"tolerance": None, "tolerance_percent": 100 * share}
    return signed


def check_not_misspelled(absent: Iterable[Any], unknown: Iterable[Any]) -> None:
    """A field that may be left out must not be taken for left out when it is misspelled."""
    spellings = {str(name).casefold(): name for name in unknown}
    for name in absent:
        if close := get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.85):
            raise InputError(
                f"The request has {spellings[close[0]]!r}, but not the model's column {name!r}. "
                f"Correct its name, or add {name!r} with empty values."
            )
