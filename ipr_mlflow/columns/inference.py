"""What a column of text holds. Files and data frames are both typed here."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .amounts import (
    GROUPED,
    PLAIN,
    PLAIN_NUMBERS,
    Measure,
    is_currency,
    parse_amount,
    unit_key,
)
from .dates import are_compact_dates, are_meant_as_dates
from .durations import DAY, HOURS_FIRST, MINUTES_FIRST, is_ambiguous, seconds_in
from .values import Kind

FEW_LABELS = 64
_FEW_AMOUNTS = 10
_EXACT_INTEGERS = 9 * 10**15  # a float holds every whole number below this


class Content(NamedTuple):
    kind: Kind
    measure: Measure | None = None  # for numbers
    warning: str = ""  # the rest of a sentence about the column
    date_order: str | None = None  # for dates that are not written as 2024-01-31
    missing: tuple[str, ...] = ()  # what the user said means missing


LABELS = Content("category")


def labels_because(cause: str) -> Content:
    return Content("category", None, f"is read as labels, because {cause}.")


def infer(text: pd.Series) -> Content:
    """The kind of most of these cells, which are trimmed and not missing."""
    counts = text.value_counts(sort=False)
    distinct = counts.index.to_series()
    if text.empty or _look_like_codes(distinct):
        return LABELS
    if are_compact_dates(distinct):
        return Content("date")
    if (found := infer_numbers(counts)) != LABELS:
        return found
    if distinct.str.lower().isin(("true", "false")).all():
        return Content("boolean")
    n_dates = counts[are_meant_as_dates(distinct)].sum()
    return Content("date") if n_dates > len(text) / 2 else LABELS


def infer_stored(values: pd.Series) -> Content | None:
    """What a column that is stored as numbers holds, if that is dates or codes."""
    if values.dtype.kind not in "iuf" or (known := values.dropna()).empty:
        return None
    if are_compact_dates(known):
        return Content("date")
    is_long = (
        values.dtype.kind != "f" and max(int(known.max()), -int(known.min())) >= _EXACT_INTEGERS
    )
    # Times in nanoseconds are as long as 64-bit ids, but end in zeros.
    return LABELS if is_long and (known.to_numpy() % 1_000).any() else None


def infer_numbers(counts: pd.Series, *, numeric: bool = False) -> Content:
    """Whether cells, given with how often each occurs, are numbers, and in what unit.

    A column that is known to be `numeric` is never taken for labels.
    """
    if any(counts.index.to_series().str.fullmatch(plain).all() for plain in PLAIN.values()):
        return Content("number", PLAIN_NUMBERS)
    cells = counts.to_dict()
    amounts, durations = _as_amounts(cells, numeric), _as_durations(cells)
    # 5m and 90m are amounts in one unit, which may be metres. With 2h among them they are not.
    in_one_unit = amounts.measure and all(_has_unit(text, amounts.measure) for text in cells)
    if durations.measure and not in_one_unit:
        return durations
    return durations if amounts == LABELS else amounts


def decimal_mark(columns: Iterable[pd.Series], *, units: bool = False) -> str | None:
    """The decimal mark that numbers prove, unless they prove none or both.

    Those with a unit count only on request, for 1.5 TDI may well be a label.
    """
    proven: set[str] = set()
    for text in columns:
        if not text.str.contains("[.,]").any():
            continue
        fits = np.column_stack([text.str.fullmatch(GROUPED[mark]).to_numpy(bool) for mark in ".,"])
        dressed = np.flatnonzero(~fits.any(axis=1))
        for row, amount in zip(dressed, map(parse_amount, text.iloc[dressed]), strict=True):
            if amount and (units or (amount.exact and not Measure().is_foreign(amount))):
                fits[row] = [amount.value(mark) is not None for mark in ".,"]
        if fits.any(axis=1).mean() > 0.5:
            proven.update(np.array([*".,"])[fits[fits.sum(axis=1) == 1].any(axis=0)].tolist())
    return proven.pop() if len(proven) == 1 else None


def with_mark(measure: Measure, decimal: str | None, text: pd.Series) -> Measure:
    """The measure of a column whose `text` was read with this decimal mark."""
    if decimal == ",":
        return replace(measure, decimal=",", thousands=bool(text.str.contains(r"\.[0-9]{3}").any()))
    is_plain = measure == PLAIN_NUMBERS and not text.str.contains(",").any()
    return measure if is_plain else replace(measure, decimal=decimal)


def _look_like_codes(text: pd.Series) -> bool:
    """Whether digits would be damaged as numbers: by a lost zero, or a float's precision."""
    damaged = text.str.fullmatch("(?:0[0-9]{2,}|-?[0-9]{17,}|-?9[0-9]{15})")
    return bool(damaged.any() and not text.str.contains("[.,]").any())


def _has_unit(text: str, measure: Measure) -> bool:
    amount = parse_amount(text)
    return amount is not None and not measure.is_foreign(amount)


def _as_durations(counts: Mapping[str, int]) -> Content:
    seconds = {text: length for text in counts if (length := seconds_in(text)) is not None}
    if sum(counts[text] for text in seconds) <= sum(counts.values()) / 2:
        return LABELS
    if others := [text for text in counts if text not in seconds]:
        return labels_because(f"{others[0]!r} is no duration")
    # Only beside hours or seconds is 6m sure to be minutes, and not months.
    has_bare_m = any(re.fullmatch("(?i)[0-9.]+ ?m", text) for text in counts)
    has_short_units = any(re.search("(?i)[0-9] ?(?:h|s|:|min)", text) for text in counts)
    if has_bare_m and not has_short_units:
        return LABELS
    # A stopwatch leaves out the hours of a shorter time, not the seconds of a round one.
    shows_seconds = any(re.search(":[0-9]+[:.][0-9]", text) for text in counts)
    has_clock = any(":" in text for text in counts)
    in_days = not has_clock and all(length >= DAY for length in seconds.values() if length)
    two_fields = MINUTES_FIRST if shows_seconds else HOURS_FIRST
    measure = Measure("days" if in_days else "min", durations=two_fields)
    if unsure := next(filter(is_ambiguous, counts), None):
        meaning = "minutes and seconds" if shows_seconds else "hours and minutes"
        return Content("number", measure, f"is read in minutes, with {unsure!r} as {meaning}.")
    return Content("number", measure)


def _as_amounts(counts: Mapping[str, int], numeric: bool) -> Content:
    amounts = {text: amount for text in counts if (amount := parse_amount(text))}
    units: Counter[str] = Counter()
    for text, amount in amounts.items():
        units[amount.unit] += counts[text] * amount.exact
    unit = _commonest(units)
    strict = Measure(unit)
    counts = {text: count for text, count in counts.items() if not strict.is_bare_unit(text)}
    n_rows, n_amounts = sum(counts.values()), sum(counts[text] for text in amounts)
    foreign = [text for text, amount in amounts.items() if strict.is_foreign(amount)]
    inexact = [text for text, amount in amounts.items() if not amount.exact]
    odd = {*foreign, *inexact}
    n_odd = sum(counts[text] for text in odd)
    if not numeric:
        mostly = n_amounts > n_rows / 2 or len(amounts) > len(counts) / 2
        if not mostly or n_odd > 2 / 3 * n_amounts:
            return LABELS
        n_usual, has_words = len(amounts) - len(odd), len(amounts) < len(counts)
        # A few amounts among other text are names, as 1Story and 2Story are.
        few = unit and not is_currency(unit) and n_usual <= _FEW_AMOUNTS
        if few and (has_words or n_usual < 2):
            return LABELS
        # Where few values keep recurring, labels lose nothing.
        recurring = len(counts) <= min(FEW_LABELS, n_rows / 5) and n_odd > 0.05 * n_rows
        if odd and (few or recurring):
            usual, other = (next(t for t in amounts if (t in odd) == is_odd) for is_odd in (0, 1))
            warning = f"mixes {usual!r} with {other!r}, so it is read as labels."
            return Content("category", None, warning)

    # A rate of exchange is too easily overlooked in a warning.
    mixed = any(not is_currency(amounts[text].unit) for text in foreign)
    measure = Measure(unit, ranges=bool(inexact), mixed=mixed)
    bare = [text for text, amount in amounts.items() if not amount.unit]
    notes = [
        f"{sum(counts[text] for text in texts):,} cell(s) such as {texts[0]!r} {fate}"
        for texts, fate in [
            (inexact, "are read as the middle of their range, or as their bound"),
            (foreign if mixed else [], "are in another unit, and are read as missing"),
            (bare if unit and not is_currency(unit) else [], f"are taken to be in {unit}"),
        ]
        if texts
    ]
    numbers = f"numbers in {unit}" if unit else "numbers"
    return Content("number", measure, f"is read as {numbers}: {'; '.join(notes)}." if notes else "")


def _commonest(units: Counter[str]) -> str:
    """The unit of most cells, in its commonest spelling. Bare numbers yield to a currency."""
    keys: Counter[str] = Counter()
    for unit, count in units.items():
        keys[unit_key(unit)] += count
    ranked = sorted(units, key=lambda unit: (-keys[unit_key(unit)], -units[unit]))
    return next(iter(ranked), "") or next(filter(is_currency, ranked), "")
