"""Tune, fit, test and log a model. Most tables need only: train FILE --target COL"""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "start here": [
        Option("data", f"{DATA} (default: friedman)", nargs="?", default="friedman"),
        options.TARGET,
        options.DROP,
        options.LEVEL,
        options.REGISTER,
    ],
    "what the table cannot tell": options.ROWS,
    "what the model answers": options.ANSWERS,
    "testing and promoting": options.TESTING,
    "a log of predictions or forecasts": [
        Option(
            "--prediction-column",
            "a system's logged predictions, as the outcome",
            action=options.OnePrediction,
        ),
        Option(
            "--quantile-columns",
            "its own quantiles, such as 0.05:q5,0.95:q95 (default: any that Nixtla or "
            "Prophet wrote)",
            options.quantile_columns,
            action=options.Once,
        ),
        *options.FORECASTS,
        options.OUTCOME_DATA,
    ],
    "learners and tuning, which need no choice": [
        Option("--like", "a model whose settings and columns to reuse, without tuning"),
        Option("--allow-pickle", "needed if that model is stored as a pickle", bool),
        Option(
            "--outcome",
            "auto (a blend; the default), knn, lr, nn, rf, rt, svr, xgb, or a variance network: "
            "mlp_ml, mlp_bayes, mlp_bootstrap",
        ),
        Option("--outcome-params", "its hyperparameters, as JSON", options.json_object),
        Option("--log-target", "the outcome model learns the logarithm", bool),
        *options.FITTING,
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import logged_outcome, read_training, target_of
    from ipr_mlflow.cli.training import model_settings, training_options

    model, kinds, target = ipr_mlflow.ReliabilityRegressor(random_state=0), None, None
    if arguments.like:
        model = ipr_mlflow.load_model(arguments.like)
        kinds, target = model.schema_.kinds, target_of(model, arguments.data)
    data = read_training(arguments, arguments.data, kinds, target)
    settings, chosen = model_settings(arguments, data), training_options(arguments, data)
    if logged := logged_outcome(arguments, data):
        settings["outcome"] = logged
    if arguments.like:
        # Hyperparameters belong to their learner, and go when that is replaced.
        for stage in ("outcome", "reliability"):
            if settings.get(stage) not in (None, getattr(model, stage)):
                settings.setdefault(f"{stage}_params", None)
        if arguments.trials is None and arguments.timeout is None:
            chosen["n_trials"] = 0
    return ipr_mlflow.train(model.set_params(**settings), data.X, data.y, **chosen)
