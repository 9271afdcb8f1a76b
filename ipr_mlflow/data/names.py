"""Finding a column by the name that a person typed."""

import difflib
import unicodedata
from collections.abc import Iterable

from ipr_mlflow.errors import InputError

_MOST_LISTED = 12


def tidy(name: str) -> str:
    """A name without stray spaces, and with its accents stored in one way."""
    return unicodedata.normalize("NFC", name.lstrip("\ufeff").strip())


def matches(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that `name` may mean. An exact spelling beats one in another case."""
    columns = list(columns)
    if name in columns:
        return [column for column in columns if column == name]
    return [column for column in columns if _fold(column) == _fold(name)]


def find_column(name: str, columns: Iterable[str], where: str, advice: str = "") -> str:
    """The one column that `name` means; `advice` is for when none even resembles it."""
    columns = list(columns)
    found = matches(name, columns)
    if len(found) > 1:
        raise InputError(
            f"{where} has {len(found)} columns named {name!r}. Give each its own name."
        )
    if found:
        return found[0]
    by_fold = {_fold(column): column for column in columns}
    if close := difflib.get_close_matches(_fold(name), by_fold):
        hint = f"Did you mean {' or '.join(repr(by_fold[key]) for key in close)}?"
    else:
        hint = f"Its columns are {listing(columns)}. {advice}".rstrip()
    raise InputError(f"{where} has no column {name!r}. {hint}")


def listing(names: list[str]) -> str:
    """Quoted names for a message, cut short if there are many."""
    shown = ", ".join(repr(name) for name in names[:_MOST_LISTED])
    hidden = len(names) - _MOST_LISTED
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).replace("_", " ").split()).casefold()
