"""A user's conditions on metrics, such as picp<0.85."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ipr_mlflow.errors import InputError

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_CONDITION = re.compile(
    rf"((?:[\w-]+/)?\w+)(?:\s*({'|'.join(COMPARISONS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?))?"
)


@dataclass(frozen=True)
class Condition:
    text: str
    metric: str
    comparison: str
    limit: float

    @classmethod
    def parse_all(cls, texts: str | Sequence[str] | None) -> list[Self]:
        """Each text may list several, with commas between them."""
        texts = [texts] if isinstance(texts, str) else texts or []
        return [cls.parse(part.strip()) for text in texts for part in re.split(r",(?!\d)", text)]

    @classmethod
    def parse(cls, text: str) -> Self:
        """A name alone means that the metric is above 0."""
        if not (found := _CONDITION.fullmatch(text)):
            raise InputError(
                f"fail_if takes a metric, a comparison and a number, such as 'picp<0.85', got "
                f"{text!r}. In a shell, put it in quotes."
            )
        metric, comparison, limit, is_percent = found.groups()
        return cls(text, metric, comparison or ">", float(limit or 0) / (100 if is_percent else 1))

    def met_by(self, metrics: Mapping[str, float]) -> str | None:
        """The metric that it holds of, if any. Without a target's name, it is tried on each."""
        if self.metric not in metrics:
            hint = "" if "true_mae" in metrics else " The others need labels, and there are none."
            raise InputError(
                f"fail_if names {self.metric!r}, but the metrics are {', '.join(metrics)}.{hint}"
            )
        names = [name for name in metrics if name.endswith(f"/{self.metric}")] + [self.metric]
        compare = COMPARISONS[self.comparison]
        return next((name for name in names if compare(metrics[name], self.limit)), None)
