"""Numbers as people write them: 1,234.5 and 1.234,5, (12), $5 and 7%."""

from collections.abc import Iterable

import pandas as pd

from ipr_mlflow.data.cells import normalized, refuse

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
_WITH_UNIT = r"^[-+]?[0-9][0-9.,]* ?([^0-9 ]{1,8})$"
_FEWEST_MEASUREMENTS = 10
_CHOOSE_MARK = (
    "Pass --decimal , if the file writes a half as 0,5, or --decimal . if as 0.5. "
    "One file cannot use both."
)


def _number(mark: str, whole: str = "[0-9]+") -> str:
    return f"[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _grouped(separator: str) -> str:
    return f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{separator} '\N{RIGHT SINGLE QUOTATION MARK}][0-9]{{3}})+"


_LAKHS = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_PLAIN = _number(".")
_GRAMMAR = {".": _number(".", f"{_grouped(',')}|{_LAKHS}"), ",": _number(",", _grouped("."))}


def looks_numeric(text: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, even if some cells are not."""
    if text.str.fullmatch(_PLAIN).mean() > 0.5:
        return True
    distinct = text.drop_duplicates()
    numbers = distinct[_fits(_bare(distinct)).any(axis=1)]
    if len(numbers) > len(distinct) / 2 or text.isin(numbers).mean() > 0.5:
        return True
    # Many amounts of one unit ("12 kg") are measurements; a few ("1Story") are labels.
    amounts = distinct[distinct.str.match("[-+]?[0-9]")]
    units = amounts.str.extract(_WITH_UNIT, expand=False).value_counts()
    return bool((units > max(_FEWEST_MEASUREMENTS, len(distinct) / 2)).any())


def looks_like_codes(text: pd.Series) -> bool:
    """Whether digits would be damaged as numbers: by a lost zero, or a float's precision."""
    return bool(
        text.str.fullmatch("0[0-9]{2,}|[0-9]{17,}").any() and not text.str.contains("[.,]").any()
    )


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """The decimal mark that a file's numbers prove, unless they prove none or both."""
    proven: set[str] = set()
    for text in columns:
        if not text.str.contains("[.,]").any():
            continue
        fits = _fits(_bare(text))
        if fits.any(axis=1).mean() > 0.5:
            proven.update(fits.columns[fits[fits.sum(axis=1) == 1].any()])
    return proven.pop() if len(proven) == 1 else None


def read_numbers(text: pd.Series, decimal: str | None, remedy: str) -> pd.Series:
    """Floats from text. With no `decimal` mark, a value that depends on it is refused."""
    if decimal == "." and text.str.fullmatch(_PLAIN).all():
        return _floats(text)
    currencies = text[text.str.contains(_CURRENCY)].str.extract(f"({_CURRENCY})", expand=False)
    refuse(
        text[currencies.drop_duplicates().index[1:]],
        "is in another currency than the rows above",
        "Convert the column to one currency.",
    )
    bare = _bare(text)
    fits = _fits(bare)
    refuse(text[~fits.any(axis=1)], "is not a number", remedy)
    if decimal is None:
        unsure = ~fits["."] | (fits[","] & bare.str.contains("[.,]"))
        refuse(text[unsure], "depends on the decimal mark", _CHOOSE_MARK)
        decimal = "."
    refuse(text[~fits[decimal]], f"is no number with {decimal!r} as decimal mark", _CHOOSE_MARK)
    plain = bare.str.replace(f"[^-+0-9eE{decimal}]", "", regex=True).str.replace(",", ".")
    numbers = _floats(plain)
    return numbers.mask(text.str.endswith("%"), numbers / 100)


def _floats(plain: pd.Series) -> pd.Series:
    # Arrow rounds correctly; pandas.to_numeric can be off in the last digit.
    return plain.astype("float64[pyarrow]").astype(float)


def _bare(text: pd.Series) -> pd.Series:
    """Strip what surrounds the digits, and put a minus sign first."""
    dressed = ~text.str.fullmatch(_PLAIN)
    if not dressed.any():
        return text
    return text.mask(
        dressed,
        normalized(text[dressed], "NFKC")
        .str.replace(f" *{_CURRENCY} *| *%$", "", regex=True)
        .str.replace("[−–]", "-", regex=True)
        .str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        .str.replace(r"^(.+)-$", r"-\1", regex=True),
    )


def _fits(bare: pd.Series) -> pd.DataFrame:
    """For each decimal mark, which cells are numbers with it."""
    return pd.DataFrame({mark: bare.str.fullmatch(grammar) for mark, grammar in _GRAMMAR.items()})
