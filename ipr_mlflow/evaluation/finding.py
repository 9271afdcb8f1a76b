"""A finding: one thing that labelled rows say about a model.

The console, the report, the run and the gate all show findings, so they cannot disagree.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple


class Measured(NamedTuple):
    """A measured value and its confidence interval, whose ends are NaN if blocks are too few."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def known(self) -> bool:
        return not math.isnan(self.low)

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def ends(self, write: Callable[[float], str]) -> str:
        return f"{write(self.low)} to {write(self.high)}" if self.known else ""

    def text(self, write: Callable[[float], str]) -> str:
        if not self.known:
            return write(self.value)
        return f"{write(self.value)} (probably {self.ends(write)})"


class Verdict(Enum):
    """From the gravest down. No evidence of failure is not a pass: it is UNKNOWN."""

    FAILED = "failed"
    CAUTION = "caution"  # nothing is broken, but the user should know
    UNKNOWN = "too few rows to tell"
    PASSED = "passed"
    NOTE = "note"  # a fact, which is neither good nor bad


@dataclass(frozen=True)
class Finding:
    """A verdict, the figures behind it, and its sentence.

    The top of the report is for readers who know no option, so only `how` may name one.
    """

    verdict: Verdict
    headline: str  # without a full stop
    detail: str = ""  # continues the headline after a colon, and ends with a full stop
    remedy: str = ""  # what to do
    how: str = ""  # the command or option that does it
    figures: Mapping[str, Measured] = field(default_factory=dict)  # a metric keeps its own name

    @property
    def failed(self) -> bool:
        return self.verdict is Verdict.FAILED

    @property
    def sentence(self) -> str:
        return f"{self.headline}: {self.detail}" if self.detail else f"{self.headline}."

    @property
    def advice(self) -> str:
        return f"{self.remedy} {self.how}".strip()

    @property
    def record(self) -> dict[str, Any]:
        """As JSON holds it, which has no NaN."""
        cells = [
            cell for name, found in self.figures.items() for cell in found.columns(name).items()
        ]
        figures = {name: float(value) for name, value in cells if math.isfinite(value)}
        return {"verdict": self.verdict.value, "sentence": str(self), "figures": figures}

    def __str__(self) -> str:
        return f"{self.sentence} {self.advice}".strip()


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(Verdict).index(finding.verdict))
