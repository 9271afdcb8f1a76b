"""Estimate the error on new rows, and tell whether inputs or errors have changed."""

import sys
from argparse import Namespace
from dataclasses import replace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("model_uri", MODEL_URI),
        Option("data", DATA),
        Option("--target", "the column of labels, if any (default: the model's)", action="append"),
        options.single("--time", "the column by which to report each period"),
        Option("--period", "such as D, W or M (default: chosen from the data)"),
        options.single("--by", "also watch each value of this column, such as store"),
        options.single("--id", "the column that names each label, as in update"),
        options.LEVEL,
        Option(
            "--fail-if",
            "exit with status 1 if this holds, such as 'picp<0.85' or 'alarm>0'; may be repeated",
            action="append",
        ),
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import filled, given, per_row, read
    from ipr_mlflow.data import ReadOptions
    from ipr_mlflow.data.names import matches
    from ipr_mlflow.jobs.predict import kinds_to_read
    from ipr_mlflow.tracking.registry import fetch

    stored = fetch(arguments.model_uri)
    kinds = kinds_to_read(stored.model, arguments.data, filled(ReadOptions, arguments))
    data = read(arguments, arguments.data, kinds, labelled=False)
    targets = [name for name in stored.model.by_target() if name and matches(name, data.dropped)]
    if data.y is None and targets:
        data = read(arguments, arguments.data, kinds, targets, labelled=False)
    chosen = per_row(arguments, data) | given(arguments, ["period", "confidence_level", "fail_if"])
    result = ipr_mlflow.monitor(stored, data.X, data.y, source=data.source, **chosen)
    if arguments.json or sys.__stdout__ is None or sys.__stdout__.isatty():
        return result
    # A scheduler's log or mail gets a few lines. The table, between blank lines, is in the run.
    blanks = [number for number, line in enumerate(result.summary) if not line]
    return replace(result, summary=result.summary[: blanks[0]] + result.summary[blanks[-1] + 1 :])
