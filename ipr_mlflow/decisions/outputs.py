"""The output columns and the options of a request. Signature, model card and manual follow them."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Output:
    """A column of `predict_reliability`. `when` says what adds it, unless it is always there."""

    name: str
    type: str  # in MLflow's words
    meaning: str
    when: str = ""


@dataclass(frozen=True)
class RequestOption:
    """A keyword of `predict_reliability`, which is also a request param. `many` takes a list."""

    name: str
    type: str  # in MLflow's words
    meaning: str
    default: Any = None
    many: bool = False


_OUTPUTS = [
    Output("prediction", "double", "Exactly what the outcome model predicts."),
    Output("expected_error", "double", "The expected absolute error, in the target's units."),
    Output(
        "reliability",
        "double",
        "A rank from 0 to 1, not a probability: the share of held-out rows with a larger expected "
        "error. Below 0.1 is the worst tenth.",
    ),
    Output("lower", "double", "The low end of an interval that leaves equal tails out."),
    Output("upper", "double", "Its high end. At a level of 0.9 it is a one-sided 95% bound."),
    Output(
        "unfamiliar",
        "boolean",
        "The row is unlike the training data, so trust its other columns less. About 1% of "
        "ordinary rows are flagged.",
    ),
    Output("noise_std", "double", "The target's own scatter.", "a variance network"),
    Output("model_std", "double", "The network's doubt about the mean.", "a variance network"),
    Output(
        "p_within",
        "double",
        "The probability that the error is at most the tolerance.",
        "tolerance",
    ),
    Output(
        "accept",
        "boolean",
        "The row may skip review: at least min_precision of such rows are within the model's "
        "tolerance.",
        "min_precision",
    ),
    Output(
        "q50",
        "double",
        "The value that the target stays at or below with a probability of 50%; likewise q5, "
        "q97_5 and so on.",
        "quantiles",
    ),
    Output("p_above", "double", "The probability that the target exceeds `above`.", "above"),
    Output(
        "corrected_prediction",
        "double",
        "The distribution's mean: the prediction without the bias that held-out rows showed.",
        "corrected",
    ),
    Output(
        "reasons",
        "string",
        "The columns that raise the expected error most, with their values and by how much.",
        "reasons",
    ),
    Output(
        "unfamiliar_reason",
        "string",
        "Why the row is unfamiliar; empty if it is not.",
        "reasons",
    ),
]
_REQUEST_OPTIONS = [
    RequestOption("confidence_level", "double", "The share of targets that intervals should hold."),
    RequestOption(
        "tolerance",
        "double",
        "Adds p_within. In the target's units, or a share of the prediction if the model's "
        "error_scale is relative.",
    ),
    RequestOption(
        "quantiles", "double", "Adds a column for each: 0.5 gives q50, 0.975 q97_5.", many=True
    ),
    RequestOption("above", "double", "Adds p_above, the probability of a target above this."),
    RequestOption("corrected", "boolean", "Adds corrected_prediction.", False),
    RequestOption(
        "reasons", "long", "Adds reasons, naming up to this many columns, and unfamiliar_reason.", 0
    ),
    RequestOption(
        "joint", "boolean", "All of a row's intervals hold at once, with several targets.", False
    ),
]
OUTPUTS = {output.name: output for output in _OUTPUTS}
REQUEST_OPTIONS = {option.name: option for option in _REQUEST_OPTIONS}


def describe(name: str) -> Output:
    """The table's entry for any output column, whatever its quantile."""
    if name in OUTPUTS:
        return OUTPUTS[name]
    percent = name.removeprefix("q").replace("_", ".")
    meaning = f"The value that the target stays at or below with a probability of {percent}%."
    return replace(OUTPUTS["q50"], name=name, meaning=meaning)


def quantile_name(p: float) -> str:
    return f"q{(100 * Decimal(str(p))).normalize():f}".replace(".", "_")


def percentage(text: Any) -> float | None:
    """0.1 for "10%", and None for anything that is no percentage."""
    found = isinstance(text, str) and re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", text)
    return float(Decimal(found[1]) / 100) if found else None


def are_percentages(values: Any) -> np.ndarray:
    """Which of one value, or of one for each row, are written as "10%"."""
    cells = np.asarray(values)
    return (
        np.char.find(cells.astype(str), "%") >= 0 if cells.dtype.kind in "OU" else np.array(False)
    )
