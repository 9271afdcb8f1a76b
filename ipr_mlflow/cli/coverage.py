"""Study the coverage of variance networks."""

from argparse import Namespace

from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, Option, count, names
from ipr_mlflow.tracking.result import Result

COVERAGE = [
    Option("--sets", "the Friedman sets (default: L,H,A)", names),
    Option("--methods", "default: ml,bayes,bootstrap", names),
    Option("--noises", "default: input,constant", names),
    Option("--draws --repeats", "training draws for each set (default: 8)", count),
    Option("--pool-size", "networks trained on each draw (default: 100)", count),
    Option("--committees", "committees drawn from each pool (default: 100)", count),
    Option("--committee-size", "networks in a committee (default: 20)", count),
    Option("--train-rows", "default: 120, or 369 of a table", count),
    Option("--test-rows", "at most this many (default: 10000)", count),
    Option("--hidden-units", "default: 5, or 8 for a table", count),
    Option("--variance-units", "default: 1", count),
    Option("--alpha", "the weight decay (default: 0.01)", float),
    Option("--device", "the torch device (default: cpu)"),
    Option("--seed", "default: 0", count),
]
OPTIONS = {
    "data": [
        Option("data", f"{DATA} (default: the Friedman sets)", nargs="?"),
        options.TARGET,
        options.DROP,
    ],
    "study": COVERAGE,
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import filled, read_training
    from ipr_mlflow.papers.coverage.runs import coverage
    from ipr_mlflow.papers.coverage.study import CoverageSettings

    data = read_training(arguments, arguments.data) if arguments.data else None
    return coverage(filled(CoverageSettings, arguments), data)
