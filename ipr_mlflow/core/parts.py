"""The pieces of a fitted model that a saved model holds as plain data."""

from inspect import get_annotations
from typing import Any, ClassVar, Self, get_origin

PARTS: dict[str, type["Part"]] = {}


class Part:
    """A class that is saved under `name`, as the values of its annotated attributes.

    Each value is another part, a NumPy array without objects, or lists, tuples and dicts of
    those and of JSON's scalars. The name and the attributes are the saved format: the class may
    be renamed or moved, but a change to how it answers needs a new name. An attribute that is
    added later needs a default, which models saved before it then get.
    """

    part_name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            cls.part_name, PARTS[name] = name, cls

    @classmethod
    def stored_fields(cls) -> list[str]:
        parts = (base for base in reversed(cls.__mro__) if issubclass(base, Part))
        hints = {name: hint for base in parts for name, hint in get_annotations(base).items()}
        return [name for name, hint in hints.items() if get_origin(hint) is not ClassVar]

    @classmethod
    def restore(cls, **fields: Any) -> Self:
        """The part with these fitted values, without running its constructor."""
        part = object.__new__(cls)
        vars(part).update(fields)
        return part
