"""Numbers as people write them: 1,234.5 and 1.234,5, (12), $5, 7%, 1.37kg and 2100 - 2850."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from ..core.parts import Part
from .durations import SECONDS_IN, seconds_in


def _number(mark: str, whole: str = "[0-9]+") -> str:
    return f"[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _grouped(separator: str) -> str:
    return f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{separator} '\N{RIGHT SINGLE QUOTATION MARK}][0-9]{{3}})+"


_LAKHS = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
# For each decimal mark, the pattern of a number without and with marks between its thousands.
PLAIN = {mark: _number(mark) for mark in ".,"}
GROUPED = {".": _number(".", f"{_grouped(',')}|{_LAKHS}"), ",": _number(",", _grouped("."))}

_DIGITS = "|".join(GROUPED.values())
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_WORD = r"""(?:[^\W\d_]|[°'"/])(?:[^\W\d_]|[./°^·-]|(?<=/)100|(?<=[mtnd^])[23]){0,15}"""
_ORDINAL = r"(?<=[0-9])(?i:st|nd|rd|th)\b"
_AMOUNT = re.compile(
    rf"(?P<bound>[<>≤≥~]=? ?)?(?P<sign>[-+])?(?:(?P<currency>{_CURRENCY}) *)?(?P<low>{_DIGITS})"
    rf"(?: ?(?:-|to) ?(?P<high>{_DIGITS}))?(?P<open>\+)?(?!{_ORDINAL})"
    rf" *(?P<unit>%|{_CURRENCY}|{_WORD}(?: {_WORD}){{0,2}})?"
)
_NEGATIVE = re.compile(r"\((.+)\)|(.*[^.,/])-")  # 12,- and 500/- are round prices
_SYMBOLS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp", "₹": "inr"}
_LONGEST = 400  # characters; a float written out in full has up to 310


class Amount(NamedTuple):
    """A cell that holds a number, in its parts. The digits still depend on the decimal mark."""

    ends: tuple[str, ...]  # two for a range
    unit: str
    exact: bool  # False for a range, or a bound such as <5 or 10+
    factor: float

    def value(self, decimal: str) -> float | None:
        """The number, or a range's middle. None if it cannot be written so with this mark."""
        if not all(re.fullmatch(GROUPED[decimal], end) for end in self.ends):
            return None
        ends = [float(re.sub(f"[^-+0-9eE{decimal}]", "", e).replace(",", ".")) for e in self.ends]
        return sum(ends) / len(ends) / self.factor if ends[0] <= ends[-1] else None


def is_plain(text: str) -> bool:
    return bool(re.fullmatch(PLAIN["."], text))


def parse_amount(text: str) -> Amount | None:
    """The parts of trimmed text, if it is a number in any of the forms above."""
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", text))
    negative = _NEGATIVE.fullmatch(text)
    found = _AMOUNT.fullmatch("-" + (negative[1] or negative[2]) if negative else text)
    if not found or (found["sign"] and found["low"][0] in "-+"):
        return None
    ends = ((found["sign"] or "") + found["low"], *filter(None, [found["high"]]))
    percent = found["unit"] == "%"
    unit = " ".join(filter(None, [found["currency"], None if percent else found["unit"]]))
    exact = not (found["bound"] or found["high"] or found["open"])
    amount = Amount(ends, unit, exact, 100 if percent else 1)
    is_code = (unit or not exact) and any(re.match("0[0-9]", end) for end in ends)
    return None if is_code or all(amount.value(mark) is None for mark in ".,") else amount


@dataclass(frozen=True)
class Measure(Part, name="measure"):
    """How a column's numbers were written in training, and so what a later cell may look like."""

    unit: str = ""
    decimal: str | None = None
    ranges: bool = False  # a range is read as its middle, and <5 or 10+ as that bound
    mixed: bool = False  # an amount in another unit is missing, not an error
    durations: str | None = None  # if it held any: what 1:05 is there, "h:mm" or "m:ss"
    thousands: bool = False  # it had points between thousands, so the text 1.300 is 1300

    def is_in(self, unit: str) -> bool:
        return unit_key(unit) == unit_key(self.unit)

    def is_foreign(self, amount: Amount) -> bool:
        """Whether the amount is in another unit. A bare number is in this one."""
        if not self.unit:
            return bool(amount.unit) and not is_currency(amount.unit)
        return not self.is_in(amount.unit) if amount.unit else amount.factor > 1

    def is_bare_unit(self, text: str) -> bool:
        """Whether this is what is left of a missing number once its unit was added."""
        return self.is_in(text) if self.unit else text == "%"

    def duration(self, text: str) -> float | None:
        """Text such as 2h 50m in this unit, if the column holds durations."""
        seconds = seconds_in(text, self.durations) if self.durations else None
        return None if seconds is None else seconds / SECONDS_IN[self.unit]

    def fault(self, text: str) -> str | None:
        """Why trimmed text is no number of this column, whatever its decimal mark."""
        if self.duration(text) is not None or self.is_bare_unit(text):
            return None
        amount = parse_amount(text)
        if amount is None or not (amount.exact or self.ranges):
            return "is no duration" if self.durations else "is not a number"
        if self.mixed or not self.is_foreign(amount):
            return None
        if self.unit:
            return f"is not in {self.unit}, the column's unit or currency"
        return "has a unit, where the column has bare numbers"

    def fault_of_mark(self, text: str, decimal: str | None) -> str | None:
        """Why the number does not fit its table's decimal mark, or needs an unknown one."""
        amount = parse_amount(text)
        if amount is None or self.is_foreign(amount) or self.duration(text) is not None:
            return None
        if decimal:
            fits = amount.value(decimal) is not None
            return None if fits else f"is no number with {decimal!r} as decimal mark"
        point, comma = amount.value("."), amount.value(",")
        is_clear = point is not None and comma in (None, point)
        return None if is_clear else "depends on the decimal mark"

    def read(self, text: str) -> float | None:
        """The number in trimmed text. None if it has to be refused.

        Programs write 2.5 wherever they run, so that is read even in a column of decimal commas.
        """
        if (duration := self.duration(text)) is not None:
            return duration
        if self.is_bare_unit(text):
            return math.nan
        amount = parse_amount(text)
        if amount is None or not (amount.exact or self.ranges):
            return None
        if self.is_foreign(amount):
            return math.nan if self.mixed else None
        point, comma = amount.value("."), amount.value(",")
        if self.decimal == "," and comma is not None:
            return comma
        unsure = self.decimal != "." and comma is not None and "," in "".join(amount.ends)
        return None if unsure else point


PLAIN_NUMBERS = Measure()


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def unit_key(unit: str) -> str:
    """The same for kg, Kg and kgs, or for sq ft and Sq. Ft., but not for mW and MW."""
    key = re.sub("[ .^]", "", unit)
    key = key if re.fullmatch("m[A-Z][a-z]?", key) else key.casefold()
    return _SYMBOLS.get(key, key.removesuffix("s") if len(key) > 2 else key)
