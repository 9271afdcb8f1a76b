"""What a saved model may have rebuilt, and whether it may run code."""

import os
from collections.abc import Iterable
from importlib import import_module

from ..errors import InputError

PACKAGE = __name__.partition(".")[0]
# MLflow's switch, and its deprecated forerunner.
SWITCHES = ("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "MLFLOW_ALLOW_PICKLE_DESERIALIZATION")

# Classes that skops may rebuild, beyond scikit-learn's estimators. A model's files cannot add any.
TRUSTED = (
    f"{PACKAGE}.learners.own.",
    f"{PACKAGE}.networks.estimator.",
    "functools.partial",
    "numpy.dtype",
    "numpy.number",
    "scipy.interpolate._bsplines.",
    "sklearn.compose._column_transformer.",
    "sklearn.metrics._scorer.",
    "sklearn.utils._metadata_requests.",
    "sklearn._loss.",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.gaussian_process.kernels.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.model_selection._split.",
    "sklearn.neighbors._ball_tree.",
    "sklearn.neighbors._kd_tree.",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.tree._tree.",
    "sklearn.utils._bunch.",
    "xgboost.core.Booster",
    "xgboost.sklearn.",
)


TRUSTED_FUNCTIONS = (
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy._external.array_api_compat.numpy._aliases.asarray",
    "sklearn.feature_selection._mutual_info.mutual_info_regression",
    "sklearn.feature_selection._univariate_selection.",
    "sklearn.metrics._regression.",
    "sklearn.utils.validation.check_array",
)


def untrusted(names: Iterable[str]) -> list[str]:
    def is_trusted(name: str) -> bool:
        module, _, attribute = name.rpartition(".")
        if not name.startswith(TRUSTED + TRUSTED_FUNCTIONS):
            return False
        found = getattr(import_module(module), attribute)
        listed = TRUSTED if isinstance(found, type) else TRUSTED_FUNCTIONS
        # What a trusted module merely imports does not count.
        return name.startswith(listed) and getattr(found, "__module__", None) == module

    return [name for name in names if not is_trusted(name)]


def check_allowed(*, pickled: bool) -> None:
    """As in MLflow's flavors, the switch forbids other libraries' objects in any format."""
    for switch in SWITCHES[: 2 if pickled else 1]:
        if os.environ.get(switch, "").lower() in ("false", "0"):
            raise InputError(
                f"The model {'is a pickle' if pickled else 'holds an estimator of your own'}, "
                f"which {switch} forbids. Set that variable to true if you trust the model."
            )
