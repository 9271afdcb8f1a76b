"""Numbers as people write them: 1,234.5 and 1.234,5, (12), $5, 7%, 1.37kg and 2100 - 2850."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ipr_mlflow.core.parts import Part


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
_FEW_AMOUNTS = 10
_FEW_LABELS = 64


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

    def is_in(self, unit: str) -> bool:
        return _unit_key(unit) == _unit_key(self.unit)

    def is_foreign(self, amount: Amount) -> bool:
        """Whether the amount is in another unit. A bare number is in this one."""
        if not self.unit:
            return bool(amount.unit) and not _is_currency(amount.unit)
        return not self.is_in(amount.unit) if amount.unit else amount.factor > 1

    def read(self, text: str) -> float | None:
        """The number in a request's or a data frame's text. None if it has to be refused."""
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


class Survey(NamedTuple):
    measure: Measure | None  # None for labels
    warning: str = ""  # the rest of a sentence about the column


def survey(counts: Mapping[str, int], *, numeric: bool = False) -> Survey:
    """Whether cells, given with how often each occurs, are labels or numbers, and in what unit.

    A column that is known to be `numeric` is never taken for labels.
    """
    amounts = {text: amount for text in counts if (amount := parse_amount(text))}
    n_rows, n_amounts = sum(counts.values()), sum(counts[text] for text in amounts)
    units: Counter[str] = Counter()
    for text, amount in amounts.items():
        units[amount.unit] += counts[text] * amount.exact
    unit = _commonest(units)
    strict = Measure(unit)
    foreign = [text for text, amount in amounts.items() if strict.is_foreign(amount)]
    inexact = [text for text, amount in amounts.items() if not amount.exact]
    odd = {*foreign, *inexact}
    n_odd = sum(counts[text] for text in odd)
    if not numeric:
        mostly = n_amounts > n_rows / 2 or len(amounts) > len(counts) / 2
        if not mostly or n_odd > 2 / 3 * n_amounts:
            return Survey(None)
        n_usual, has_words = len(amounts) - len(odd), len(amounts) < len(counts)
        # A few amounts among other text are names, as 1Story and 2Story are.
        few = unit and not _is_currency(unit) and n_usual <= _FEW_AMOUNTS
        if few and (has_words or n_usual < 2):
            return Survey(None)
        # Where few values keep recurring, labels lose nothing.
        recurring = len(counts) <= min(_FEW_LABELS, n_rows / 5) and n_odd > 0.05 * n_rows
        if odd and (few or recurring):
            usual, other = (next(t for t in amounts if (t in odd) == is_odd) for is_odd in (0, 1))
            return Survey(None, f"mixes {usual!r} with {other!r}, so it is read as labels.")

    # A rate of exchange is too easily overlooked in a warning.
    mixed = any(not _is_currency(amounts[text].unit) for text in foreign)
    measure = Measure(unit, ranges=bool(inexact), mixed=mixed)
    bare = [text for text, amount in amounts.items() if not amount.unit]
    notes = [
        f"{sum(counts[text] for text in texts):,} cell(s) such as {texts[0]!r} {fate}"
        for texts, fate in [
            (inexact, "are read as the middle of their range, or as their bound"),
            (foreign if mixed else [], "are in another unit, and are read as missing"),
            (bare if unit and not _is_currency(unit) else [], f"are taken to be in {unit}"),
        ]
        if texts
    ]
    numbers = f"numbers in {unit}" if unit else "numbers"
    return Survey(measure, f"is read as {numbers}: {'; '.join(notes)}." if notes else "")


def _commonest(units: Counter[str]) -> str:
    """The unit of most cells, in its commonest spelling. Bare numbers yield to a currency."""
    keys: Counter[str] = Counter()
    for unit, count in units.items():
        keys[_unit_key(unit)] += count
    ranked = sorted(units, key=lambda unit: (-keys[_unit_key(unit)], -units[unit]))
    return next(iter(ranked), "") or next(filter(_is_currency, ranked), "")


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def _unit_key(unit: str) -> str:
    """The same for kg, Kg and kgs, or for sq ft and Sq. Ft., but not for mW and MW."""
    key = re.sub("[ .^]", "", unit)
    key = key if re.fullmatch("m[A-Z][a-z]?", key) else key.casefold()
    return _SYMBOLS.get(key, key.removesuffix("s") if len(key) > 2 else key)
