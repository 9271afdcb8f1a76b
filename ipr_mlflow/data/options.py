"""What a user may need to say about a file that does not speak for itself."""

import codecs
from dataclasses import dataclass

from ipr_mlflow.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field is also a command-line option of the same name.

    Examples
    --------
    >>> from pathlib import Path
    >>> from ipr_mlflow.data import ReadOptions, load_dataset
    >>> _ = Path("flats.csv").write_text("area;price\\n1,250;3\\n")
    >>> load_dataset("flats.csv", "price", options=ReadOptions(decimal=",")).X["area"].tolist()
    [1.25]
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', got {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order must be dmy, mdy or ymd, got {self.date_order!r}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--separator must be one character or 'tab', got {self.separator!r}.")
        row = self.header_row
        if row is not None and not (str(row).isdecimal() and int(row) >= 1):
            raise InputError(f"--header-row must be a row number, counted from 1, got {row!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding must name an encoding, such as utf-8 or cp1251, got {self.encoding!r}."
            ) from None

    @property
    def delimiter(self) -> str | None:
        """`separator` as a character: a tab is hard to type in a shell."""
        return "\t" if self.separator in ("tab", r"\t") else self.separator
