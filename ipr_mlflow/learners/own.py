"""A user's own estimator: how to copy it, fit it and ask it."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..core.rows import Rows
from ..errors import InputError
from .boosters import library_of, with_known_categories
from .interrupts import interruptible
from .logged import LoggedPredictions


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    except (AttributeError, TypeError):  # it is none of scikit-learn's, and has its own ways
        return bool(getattr(estimator, "is_fitted", lambda: False)())
    return True


def warn_if_fitted(outcome: Any) -> None:
    """scikit-learn's rule is to fit a fresh copy, which a user with a good model may not expect."""
    if not isinstance(outcome, str | FrozenEstimator | LoggedPredictions) and is_fitted(outcome):
        warnings.warn(
            f"This {type(outcome).__name__} is fitted already, but a fresh copy of it is fitted on "
            "these rows. To keep its predictions, pass sklearn.frozen.FrozenEstimator(model).",
            stacklevel=3,
        )


def unfitted(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except RuntimeError:  # its constructor changes its arguments, as CatBoost's does
        return copy.deepcopy(estimator)


def fit(estimator: Any, rows: Rows, target: np.ndarray) -> None:
    with interruptible(), _blaming_the_input(estimator):
        estimator.fit(rows.table, target, **fit_params(estimator, rows))


def predict(estimator: Any, rows: Rows) -> Any:
    inner, table = _unwrapped(estimator), rows.table
    with _blaming_the_input(estimator):
        if hasattr(inner, "steps") and library_of(innermost(inner)) == "xgboost":
            # The steps before it may need the very labels that the booster must not get.
            table = inner[:-1].transform(table) if len(inner) > 1 else table
            return predict(inner[-1], rows.but(table=table))
        return estimator.predict(with_known_categories(inner, table))


def innermost(estimator: Any) -> Any:
    """The estimator that has the last word, inside any freezing, searches and pipelines."""
    inner = _unwrapped(estimator)
    return innermost(inner.steps[-1][1]) if hasattr(inner, "steps") else inner


def fit_params(estimator: Any, rows: Rows) -> dict[str, np.ndarray]:
    """The weights and groups, under the names by which they reach whatever takes them."""
    given = {"groups": rows.blocks, "sample_weight": rows.weight}
    given = {name: values for name, values in given.items() if len(values)}
    routing = get_config()["enable_metadata_routing"] and get_routing_for_object(estimator)
    if not isinstance(routing, MetadataRouter):
        return _by_signature(estimator, given)
    taken = routing.consumes("fit", list(given))
    if "sample_weight" in given and "sample_weight" not in taken:
        raise InputError(
            "No step of the estimator asks for sample_weight. With metadata routing, call "
            "set_fit_request(sample_weight=True) on those that should get it."
        )
    return {name: given[name] for name in taken}


def _by_signature(estimator: Any, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return {f"{step}__{name}": values for name, values in _by_signature(last, given).items()}
    if getattr(estimator, "regressor", None) is not None:  # of a transformed target
        return _by_signature(estimator.regressor, given)
    groups = {name: values for name, values in given.items() if name == "groups"}
    weights = {name: values for name, values in given.items() if name != "groups"}
    splits_groups = get_routing_for_object(getattr(estimator, "cv", None)).consumes("split", groups)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
        return _by_signature(estimator.estimator, weights) | (groups if splits_groups else {})
    kinds = [parameter.kind for parameter in signature(estimator.fit).parameters.values()]
    takes_weights = has_fit_parameter(estimator, "sample_weight") or Parameter.VAR_KEYWORD in kinds
    if weights and not takes_weights:
        raise InputError(
            f"{type(estimator).__name__} cannot use sample_weight. "
            "Choose another learner, or fit without weights."
        )
    if splits_groups and not has_fit_parameter(estimator, "groups"):
        raise InputError(
            f"{type(estimator).__name__} cannot pass groups on to its splitter. Turn on "
            "sklearn.set_config(enable_metadata_routing=True), or give it another cv."
        )
    return weights | (groups if has_fit_parameter(estimator, "groups") else {})


def _unwrapped(estimator: Any) -> Any:
    """What a frozen model or a fitted search hands its rows to, unchanged."""
    if isinstance(estimator, FrozenEstimator):
        return _unwrapped(estimator.estimator)
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else _unwrapped(best)


@contextmanager
def _blaming_the_input(estimator: Any) -> Iterator[None]:
    """A plain ValueError is how scikit-learn refuses data, such as an unknown label."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise InputError(
            f"{type(_unwrapped(estimator)).__name__} refused the rows: {error}"
        ) from error
