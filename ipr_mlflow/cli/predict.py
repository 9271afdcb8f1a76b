"""Add the output columns to a file."""

from argparse import ArgumentTypeError, Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option
from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking.result import Result


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def probabilities(text: str) -> list[float]:
    try:
        return [*map(float, options.names(text.strip("[]")))]
    except ValueError:
        raise ArgumentTypeError(f"must be numbers such as 0.5,0.95, got {text!r}") from None


OPTIONS = {
    "data": [
        Option("model_uri", MODEL_URI),
        Option("data", DATA),
        Option("-o --output", "the .csv, .tsv, .parquet or .xlsx to write", required=True),
        Option("--prefix", "put before the names of the output columns", default=""),
        options.LEVEL,
        options.single(
            "--total-by", "write a total for each value of these columns, in place of rows"
        ),
        Option(
            "--scenarios",
            "write this many draws of all rows together, as a long table",
            options.count,
        ),
        Option("--seed", "of those draws (default: 0)", options.count, default=0),
        Option("--joint", "with several targets: all of a row's intervals hold at once", bool),
    ],
    "more columns": [
        Option(
            "--tolerance",
            "add p_within, the chance of an error at most this: a number, a column, or a "
            "percentage of the prediction such as 10%%",
            number_or_text,
        ),
        Option("--quantiles", "add q50 and q95 for 0.5,0.95", probabilities, action="extend"),
        Option(
            "--above",
            "add p_above, the chance of a target above this number or column",
            number_or_text,
        ),
        Option("--corrected", "add corrected_prediction, the distribution's mean", bool),
        Option("--reasons", "name up to this many causes of each row's error", options.count),
    ],
    "reading files": options.READING,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import filled, given
    from ipr_mlflow.data import ReadOptions
    from ipr_mlflow.decisions.outputs import REQUEST_OPTIONS
    from ipr_mlflow.jobs.predict import score_file, total_file
    from ipr_mlflow.jobs.scenarios import draw_file

    request, by = given(arguments, list(REQUEST_OPTIONS)), arguments.total_by
    n_scenarios = arguments.scenarios
    if by is not None and (for_rows := [name for name in request if name != "confidence_level"]):
        raise InputError(
            f"--{for_rows[0]} adds a column to each row, but --total-by writes totals in place of "
            "rows. Leave one of them out."
        )
    if n_scenarios is not None and (request or by is not None):
        other = next(iter(request), "total_by").replace("_", "-")
        raise InputError(
            f"--scenarios writes draws, to which --{other} adds nothing. Leave it out."
        )
    model = ipr_mlflow.load_model(arguments.model_uri)
    job = (model, arguments.data, arguments.output, filled(ReadOptions, arguments))
    if n_scenarios is not None:
        summary = draw_file(*job, n_scenarios, prefix=arguments.prefix, seed=arguments.seed)
    elif by is None:
        summary = score_file(*job, prefix=arguments.prefix, **request)
    else:
        summary = total_file(*job, by, prefix=arguments.prefix, **request)
    return Result(model_uri=arguments.model_uri, summary=summary)
