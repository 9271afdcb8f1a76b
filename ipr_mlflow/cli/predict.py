"""Add the output columns to a file."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.inputs import (
    filled,
    given,
)
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option
from ipr_mlflow.data import ReadOptions
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("model_uri", MODEL_URI),
        Option("data", DATA),
        Option("-o --output", "the .csv, .tsv, .parquet or .xlsx to write", required=True),
        Option("--prefix", "put before the names of the output columns", default=""),
        options.LEVEL,
        Option("--tolerance", "add p_within, the chance of an error at most this", float),
    ],
    "reading files": options.READING,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.jobs.predict import score_file

    n_rows = score_file(
        ipr_mlflow.load_model(arguments.model_uri),
        arguments.data,
        arguments.output,
        filled(ReadOptions, arguments),
        **given(arguments, ["prefix", "confidence_level", "tolerance"]),
    )
    summary = [f"Wrote {n_rows:,} row(s) to {arguments.output}."]
    return Result(model_uri=arguments.model_uri, summary=summary)
