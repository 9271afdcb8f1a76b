"""All that differs between judging a model of a table and one of a log of forecasts.

The rest of `evaluation` asks a kind, and never looks for a timeline itself.
"""

from ipr_mlflow.columns.timeline import Timeline
from ipr_mlflow.evaluation.kinds.forecast_log import ForecastLog
from ipr_mlflow.evaluation.kinds.table import Table


def kind_of(timeline: Timeline | None) -> Table:
    return ForecastLog(timeline) if timeline else Table()
