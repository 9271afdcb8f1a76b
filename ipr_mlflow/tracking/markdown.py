"""Markdown for the descriptions in MLflow's UI, in which text from users stays text."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

# The UI reads GitHub's dialect, which also makes links of addresses and emoji of :words:.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&#|~@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|^\d(?=\d*[.)]\s)",
    re.IGNORECASE,
)
# What must stay whole: a fenced block, a table, or a line.
_PART = re.compile(r"(?m)^```.*\n(?:.*\n)*?```$|^\|.*(?:\n\|.*)*|^.+")
_CUT = "\n\n…"


def text(words: object) -> str:
    """One line that shows as it is written."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(words).split()))


def link(words: object, address: str) -> str:
    return f"[{text(words)}]({address})"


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


def shortened(page: str, longest: int) -> str:
    """As many whole parts as fit, without a heading or lead-in whose sequel is gone."""
    if len(page) <= longest:
        return page
    room = longest - len(_CUT)
    parts = [part for part in _PART.finditer(page) if part.end() <= room]
    while parts and (parts[-1][0].startswith("#") or parts[-1][0].endswith(":")):
        parts.pop()
    if parts:
        return page[: parts[-1].end()] + _CUT
    is_prose = not page.startswith(("```", "|", "#"))
    return page[:room].rpartition(" ")[0] + _CUT if is_prose else _CUT.strip()
