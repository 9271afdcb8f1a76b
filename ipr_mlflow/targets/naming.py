"""Tell the targets apart: in settings, in output columns and in messages."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import InputError


def value_for(name: str, value: Any, names: Sequence[str], argument: str) -> Any:
    """A dict gives each target its own value, or None. Anything else serves them all."""
    if not isinstance(value, Mapping):
        return value
    if unknown := [key for key in value if key not in names]:
        raise InputError(f"{argument} names {unknown}, but the targets are {list(names)}.")
    return value.get(name)


def prefixed(by_target: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of each target's table or dict, as `<target>_<column>`."""
    pairs = [
        (f"{name}_{column}", values)
        for name, columns in by_target.items()
        for column, values in columns.items()
    ]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"The targets {list(by_target)} give two outputs one name. Rename one.")
    return dict(pairs)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Errors and warnings from within say which target they are about."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except InputError as error:
        raise InputError(f"Target {name!r}: {error}") from error
    for warning in caught:
        warnings.warn(f"Target {name!r}: {warning.message}", warning.category, stacklevel=4)
