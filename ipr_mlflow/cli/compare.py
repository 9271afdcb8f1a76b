"""Compare reliability methods by the paper's protocol."""

from argparse import Namespace
from pathlib import Path

from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, LEVEL, Option, count, names, numbers
from ipr_mlflow.tracking.result import Result

PROTOCOL = [
    Option("--trials", "Optuna trials for each learner in each cell (default: 4)", count),
    LEVEL,
    Option("--seed", "seeds the splits and the learners (default: 0)", count),
    Option("--tuning-rows", "tune on at most this many rows (default: 2000)", count),
    Option("--svr-rows", "fit svr on at most this many rows (default: 4000)", count),
    Option(
        "--refit-rows", "var_bag, sav and sab refit on at most this many (default: 1000)", count
    ),
    Option("--exact-refits", "refit for every row in lcv, sav and sab (very slow)", bool),
]
OPTIONS = {
    "data": [
        Option("data", f"{DATA}; or several", nargs="+"),
        options.TARGET,
        options.DROP,
        options.GROUP,
    ],
    "study": [
        Option("--outcomes", "learners, networks or auto (default: lr,rf,xgb)", names),
        Option("--methods", "the reliability methods (default: auto and the paper's)", names),
        Option("--repeats", "random splits, or a list with one per set (default: 3)", numbers),
        *PROTOCOL,
        Option("--n-jobs", "cells at once (default: one per core)", int, default=-1),
        Option("--scheduler", "the address of a Dask scheduler to run the cells"),
        options.STATE,
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import filled, given, read_training
    from ipr_mlflow.data import BUILT_IN
    from ipr_mlflow.papers.comparison.protocol import Protocol
    from ipr_mlflow.papers.comparison.runs import compare
    from ipr_mlflow.papers.comparison.study import Comparison

    sources = arguments.data
    if set(names(sources[0])) <= set(BUILT_IN):
        sources = [*names(sources[0]), *sources[1:]]  # `mlflow run` passes a list as one word
    study = Comparison(
        [read_training(arguments, source) for source in sources],
        protocol=filled(Protocol, arguments),
        **given(arguments, ["outcomes", "methods", "repeats", "group"]),
    )
    folder = Path(arguments.state, "cells")
    return compare(study, folder, **given(arguments, ["n_jobs", "scheduler"]))
