"""XGBoost, LightGBM and CatBoost know their own categories. Give them columns in those."""

from typing import Any

import pandas as pd

from ..columns.original import as_categories
from ..columns.values import as_labels


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def with_known_categories(model: Any, table: Any) -> Any:
    """The table, with a label that the booster has not seen as missing.

    XGBoost would refuse it, or take it for the next in the alphabet. Any other model gets the
    table as it is.
    """
    find = _FINDERS.get(library_of(model))
    if not find or not isinstance(table, pd.DataFrame) or not (found := find(model, table)):
        return table
    table = table.copy(deep=False)
    for name, cells in found.items():
        table[name] = cells.array
    return table


def _xgboost(model: Any, table: pd.DataFrame) -> dict[Any, pd.Series]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    kinds = zip(booster.feature_names or [], booster.feature_types or [], strict=False)
    names = [name for name, kind in kinds if kind == "c" and name in table]
    # Before 3.1 it keeps only the codes, so the table's own categories must do.
    has_labels = names and hasattr(booster, "get_categories")
    known = (
        dict(booster.get_categories(export_to_arrow=True).to_arrow() or []) if has_labels else {}
    )
    return {
        name: as_categories(table[name], pd.Index(known[name].to_pandas()), closed=True)
        if known.get(name) is not None
        else table[name].astype("category")
        for name in names
    }


def _lightgbm(model: Any, table: pd.DataFrame) -> dict[Any, pd.Series]:
    booster = getattr(model, "booster_", model)
    known = getattr(booster, "pandas_categorical", None) or []
    # It lists the categories of each such column in turn, without the columns' names.
    names = [name for name, cells in table.items() if cells.dtype.kind == "O"]
    if len(names) < len(known):
        marked = booster.params.get("categorical_column") or booster.params.get(
            "categorical_feature"
        )
        names = [name for k, name in enumerate(table) if name in names or k in (marked or ())]
    if len(names) != len(known):
        return {}
    return {
        name: as_categories(
            table[name], pd.Index(labels), closed=True, ordered=_is_ordered(table[name])
        )
        for name, labels in zip(names, known, strict=True)
    }


def _catboost(model: Any, table: pd.DataFrame) -> dict[Any, pd.Series]:
    """It takes 7 and "7" for one label, but refuses the 7.0 that a file gives."""
    names = [model.feature_names_[k] for k in model.get_cat_feature_indices()]
    return {
        name: pd.Series(as_labels(table[name]), dtype=object)
        for name in names
        if name in table and table[name].dtype.kind == "f"
    }


def _is_ordered(cells: pd.Series) -> bool:
    return bool(getattr(cells.dtype, "ordered", False))


_FINDERS = {"catboost": _catboost, "lightgbm": _lightgbm, "xgboost": _xgboost}
