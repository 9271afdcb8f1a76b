"""Markdown for the descriptions in MLflow's UI, in which text from users stays text."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

# The UI reads GitHub's dialect, which also makes links of addresses and emoji of :words:.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&#|~@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|^\d(?=\d*[.)]\s)",
    re.IGNORECASE,
)


def text(words: object) -> str:
    """One line that shows as it is written."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(words).split()))


def block(lines: Iterable[str], language: str = "") -> str:
    """Fixed-width lines. One that would close the fence is indented instead."""
    inside = re.sub(r"(?m)^(?= *(```|~~~))", "    ", "\n".join("\n".join(lines).splitlines()))
    return f"```{language}\n{inside}\n```"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The UI leaves no room between columns, so each ends in a wide space."""
    head, *lines = (f"| {'&emsp; | '.join(map(text, cells))} |" for cells in [header, *rows])
    return "\n".join([head, "| :-- " * len(header) + "|", *lines])


def from_summary(lines: Iterable[str]) -> str:
    """A command's summary: a paragraph for each line, and aligned lines in fixed width."""
    parts = []
    for aligned, group in groupby(lines, lambda line: "  " in line):
        members = list(group)
        parts += [block(members)] if aligned else [text(line) for line in members if line]
    return "\n\n".join(parts)
