"""Individual prediction reliability: how far off each prediction is likely to be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ipr_mlflow.version import __version__ as __version__

# Loaded on first use, so that importing the package costs no mlflow, optuna or torch.
_HOMES = {
    "InputError": "errors",
    "ReliabilityRegressor": "regressor",
    "Timeline": "columns.timeline",
    "VarianceNetwork": "networks",
    "tune": "tuning",
    "save_model": "tracking.flavor",
    "log_model": "tracking.flavor",
    "load_model": "tracking.flavor",
    "train": "jobs.train",
    "attach": "jobs.attach",
    "evaluate": "jobs.evaluate",
    "monitor": "jobs.monitor",
    "promote": "jobs.promote",
    "update": "jobs.update",
    "PredictiveDistribution": "conformal.distribution",
    "JointDistribution": "targets.distribution",
    "scorer": "tuning.scoring",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from ipr_mlflow.columns.timeline import Timeline as Timeline
    from ipr_mlflow.conformal.distribution import PredictiveDistribution as PredictiveDistribution
    from ipr_mlflow.errors import InputError as InputError
    from ipr_mlflow.jobs.attach import attach as attach
    from ipr_mlflow.jobs.evaluate import evaluate as evaluate
    from ipr_mlflow.jobs.monitor import monitor as monitor
    from ipr_mlflow.jobs.promote import promote as promote
    from ipr_mlflow.jobs.train import train as train
    from ipr_mlflow.jobs.update import update as update
    from ipr_mlflow.networks import VarianceNetwork as VarianceNetwork
    from ipr_mlflow.regressor import ReliabilityRegressor as ReliabilityRegressor
    from ipr_mlflow.targets.distribution import JointDistribution as JointDistribution
    from ipr_mlflow.tracking.flavor import load_model as load_model
    from ipr_mlflow.tracking.flavor import log_model as log_model
    from ipr_mlflow.tracking.flavor import save_model as save_model
    from ipr_mlflow.tuning import tune as tune
    from ipr_mlflow.tuning.scoring import scorer as scorer
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
