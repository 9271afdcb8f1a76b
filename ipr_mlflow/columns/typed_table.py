"""A data frame that was read from text, and knows how each of its columns was written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from .inference import Content


@dataclass(frozen=True)
class Reading:
    """How one column was read. A model that is fitted on it reads requests in the same way."""

    content: Content
    # The text behind each value, where another model may have learned that text as it stands.
    texts: Mapping[Any, str] = field(default_factory=dict)


class TypedTable(pd.DataFrame):
    """Its values are plain numbers, dates and labels. Text that is left in it is not read again.

    Rows or columns that are taken from it keep the `readings`.
    """

    _metadata: ClassVar = ["readings"]

    def __init__(self, *args: Any, readings: Mapping[Any, Reading], **options: Any) -> None:
        super().__init__(*args, **options)
        self.readings = readings

    @property
    def _constructor(self) -> Callable[..., "TypedTable"]:
        return partial(TypedTable, readings=self.readings)

    def _constructor_from_mgr(self, mgr: Any, axes: Any) -> "TypedTable":
        """What later releases of pandas do by themselves. 2.2.0 warns without it."""
        return self._constructor(pd.DataFrame._from_mgr(mgr, axes))

    def contents(self) -> dict[Any, Content]:
        """What each column holds, unless it has since been given values of another type."""
        fitting = {"number": "iuf", "boolean": "b", "date": "MOU", "category": "OU"}
        return {
            name: reading.content
            for name, reading in self.readings.items()
            if name in self and self[name].dtype.kind in fitting[reading.content.kind]
        }

    def as_written(self, name: Any) -> "TypedTable":
        """The table with this column as text again."""
        texts = self.readings[name].texts
        written = pd.Series([texts.get(value, value) for value in self[name]], self.index, object)
        others = {other: reading for other, reading in self.readings.items() if other != name}
        return TypedTable(self.assign(**{name: written}), readings=others)
