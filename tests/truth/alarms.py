"""Nothing drifts in these tables, so `monitor` must stay calm."""

from ipr_mlflow.evaluation.monitoring.watch import watch
from tests.truth.figures import Figure


def no_alarm(trial):
    """The risk of 5% is that of a file which grows for ever. One table uses little of it."""
    table = trial.table
    time = table.options.get("time", table.options.get("groups"))
    if "block" in table.X:  # `fit` was not told of these blocks, but `monitor` needs them
        time = table.blocks
    return Figure(watch(trial.model, table.X, table.y, time=time).metrics["alarm"], 0)
