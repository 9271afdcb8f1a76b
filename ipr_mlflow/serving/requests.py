"""A request as its sender wrote it, without MLflow's check against our signature.

That check drops a misspelled param in silence, refuses "10%" where a number may stand, wants every
column by name, and takes a quarter of a request's time for inputs that have no type to check.
MLflow has no switch for it, so `PyFuncModel.predict` is wrapped. Other flavors pass unchanged.
"""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import cache, wraps
from typing import Any

import numpy as np
from mlflow.pyfunc import PyFuncModel
from mlflow.types import DataType, ParamSpec

from ..decisions.outputs import REQUEST_OPTIONS, RequestOption, percentage
from ..errors import InputError

_OWN_PARAMS = [
    RequestOption(
        "total_by", "string", "Answers with a total for each value of these columns.", many=True
    ),
    RequestOption("model_id", "boolean", "Adds model_id, which a version's source names.", False),
]
PARAMS = REQUEST_OPTIONS | {option.name: option for option in _OWN_PARAMS}
MAY_BE_TEXT = ("above", "tolerance", "total_by")  # a column's name, or a tolerance such as "10%"
PROTOCOL_PARAMS = ("binary_data_output",)  # clients of MLServer's V2 protocol add it


@cache
def pass_requests_as_written(kind: type[Any]) -> None:
    """To models of this class, if their method `checks_itself` says so."""
    mlflows_own = PyFuncModel.predict

    @wraps(mlflows_own)
    def predict(self: PyFuncModel, data: Any, params: Any = None) -> Any:
        served: Any = getattr(self, "_model_impl", None)
        if served.__class__ is kind and served.checks_itself(params):
            return served.predict(data, params)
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


def checked_params(params: Any, ignored: Collection[str]) -> dict[str, Any]:
    """Our own params, each of its type. Those that are `ignored` are no mistake."""
    if not isinstance(params, Mapping):
        raise InputError(f"params must give each name its value, got {params!r}.")
    for name in params:
        if name not in (*PARAMS, *ignored, *PROTOCOL_PARAMS):
            close = get_close_matches(str(name), PARAMS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(PARAMS)}."
            raise InputError(f"The model has no param {name!r}. {hint}")
    return {name: _typed(PARAMS[name], value) for name, value in params.items() if name in PARAMS}


def is_asked(name: str, value: Any) -> bool:
    return value not in (None, [], PARAMS[name].default)


def _typed(option: RequestOption, value: Any) -> Any:
    if isinstance(value, str) and option.name in MAY_BE_TEXT:
        return value
    shape = (-1,) if option.many else None
    return ParamSpec.validate_type_and_shape(option.name, value, DataType[option.type], shape)


def check_not_misspelled(absent: Iterable[Any], unknown: Iterable[Any]) -> None:
    """A field that may be left out must not be taken for left out when it is misspelled."""
    spellings = {str(name).casefold(): name for name in unknown}
    for name in absent:
        if close := get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.85):
            raise InputError(
                f"The request has {spellings[close[0]]!r}, but not the model's column {name!r}. "
                f"Correct its name, or add {name!r} with empty values."
            )
